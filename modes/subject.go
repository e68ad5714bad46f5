package modes

import (
	"fmt"
	"math"
	"slices"

	"github.com/org/magpie-action/internal/read/harness"
	"github.com/org/magpie-action/internal/sampler"
	"github.com/org/magpie-action/internal/worker/program"
	"github.com/org/magpie-action/report"
)

// A subject is a command that is being measured.
type subject struct {
	*command
	measured []report.Case
	keys     []metricKey       // of measured
	index    map[metricKey]int // into measured
	values   []float64         // of the latest run

	// others holds the metrics that are not judged, and rows lists them by name.
	others map[metricKey]*other
	rows   map[string][]*other
	// failedRows holds the rows that head has failed since warm-up.
	failedRows map[string]string
}

// An other is a metric that is shown beside a row's cases.
type other struct {
	harness.Measurement
	values [2][]float64
}

// otherRuns is how many runs make the median of a metric that is only shown.
const otherRuns = 15

func (r *run) newSubject(c *command, shared []harness.Measurement) *subject {
	s := &subject{
		command: c, index: make(map[metricKey]int, len(shared)), values: make([]float64, len(shared)),
		others: map[metricKey]*other{}, rows: map[string][]*other{}, failedRows: byName(c.halves[head].warm.Failed),
	}
	inHead := byKey(c.halves[head].warm)
	for i, m := range shared {
		out := r.newCase(c, m)
		noteDifferences(&out, m, inHead[keyOf(m)])
		s.measured, s.keys, s.index[keyOf(m)] = append(s.measured, out), append(s.keys, keyOf(m)), i
	}
	for _, m := range c.halves[base].warm.Measurements {
		if !m.Gates {
			o := &other{Measurement: m}
			s.others[keyOf(m)], s.rows[m.Name] = o, append(s.rows[m.Name], o)
		}
	}
	return s
}

// take returns a run's value for each case.
func (s *subject) take(which sampler.Side, result *harness.Result) ([]float64, error) {
	if fault := s.wrong(); fault != nil {
		return nil, fault
	}
	result.UseNamesOf(s.halves[base].warm)
	result.UseUnitsOf(s.halves[base].warm)
	for i := range s.values {
		s.values[i] = math.NaN()
	}
	for _, m := range result.Measurements {
		if i, ok := s.index[keyOf(m)]; ok {
			s.values[i] = m.Value
		} else if o := s.others[keyOf(m)]; o != nil && (len(o.values[which]) < otherRuns || o.Better == harness.Equal) {
			o.values[which] = append(o.values[which], m.Value)
		}
	}
	missing := slices.IndexFunc(s.values, math.IsNaN)
	for _, row := range result.Failed {
		_, known := s.failedRows[row.Name]
		if which == head && !known || missing >= 0 && row.Name == s.keys[missing].name {
			return nil, &program.Fault{Reason: fmt.Sprintf("no valid number for %s in a later run: %s", joinName(s.id(), row.Name), row.Reason)}
		}
	}
	if missing >= 0 {
		c := &s.measured[missing]
		return nil, &program.Fault{Reason: fmt.Sprintf("no valid number: a later run left out the %s of %s", c.Metric, c.ID())}
	}
	return s.values, nil
}

// settle adds the measured cases to the command's, ahead of the rest.
func (s *subject) settle(outcomes []sampler.Outcome) {
	for i, o := range outcomes {
		c := &s.measured[i]
		c.Verdict, c.Reason, c.Change, c.Interval = o.Verdict, o.Reason, o.Change, o.Interval
		c.Samples, c.Pairs, c.Warnings = o.Samples, len(o.Samples), append(c.Warnings, o.Warnings...)
		if c.Pairs > 0 {
			c.Base, c.Head = new(o.Base), new(o.Head)
		}
		for _, o := range s.rows[s.keys[i].name] {
			o.addTo(c)
		}
	}
	s.cases = slices.Concat(s.measured, s.cases)
}

// addTo shows the metric on c. If it counts work, and the sides did unequal
// amounts, it overrules c's verdict.
func (o *other) addTo(c *report.Case) {
	b, h := o.values[base], o.values[head]
	if len(b) > 0 && len(h) == 0 && o.Better == harness.Equal {
		c.Verdict, c.Reason = report.Failed, fmt.Sprintf("unequal work: head no longer reports %s", o.Metric)
	}
	if len(b) == 0 || len(h) == 0 {
		return
	}
	shown := report.Metric{Metric: o.Metric, Unit: o.Unit, Base: median(b), Head: median(h)}
	c.Others = append(c.Others, shown)
	if o.Better != harness.Equal || c.Verdict == report.Failed {
		return
	}
	// A count that varies on base gets as much room again on either side.
	low, high := slices.Min(b), slices.Max(b)
	reason := fmt.Sprintf("unequal work: %s is %.10g on head and %.10g on base", o.Metric, shown.Head, shown.Base)
	switch {
	case shown.Head < low-(high-low):
		c.Verdict, c.Reason = report.Failed, reason
	case shown.Head <= high+(high-low):
	case c.Verdict == report.Regression && outweighs(c, shown.Head/shown.Base):
		c.Warnings = append(c.Warnings, reason)
	default:
		c.Verdict, c.Reason = report.Inconclusive, reason
	}
}

// outweighs reports whether c is worse by its threshold even after allowing for
// so many times the work.
func outweighs(c *report.Case, work float64) bool {
	return c.Change != nil && math.Abs(math.Log1p(*c.Change))-math.Log(work) >= math.Log1p(c.Threshold)
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
