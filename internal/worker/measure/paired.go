package measure

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/org/magpie-action/internal/read/harness"
	"github.com/org/magpie-action/internal/sampler"
	"github.com/org/magpie-action/internal/worker/program"
	"github.com/org/magpie-action/internal/worker/side"
	"github.com/org/magpie-action/report"
)

// A pairedCommand is a command with cases that both sides have. It turns each
// run's result into the values that the sampler asked for.
type pairedCommand struct {
	*Command
	// measured holds those cases. keys, ids and values are in its order.
	measured []report.Case
	keys     []metricKey
	ids      [2][]harness.ID // each side's id of the case's row
	values   []float64       // of the latest run
	index    map[metricKey]int

	// extraMetrics holds the metrics that are not judged, and byRow lists them by
	// the name of their row.
	extraMetrics map[metricKey]*extraMetric
	byRow        map[string][]*extraMetric
	// failedAtFirst holds the rows that head failed in its first run, which are
	// cases already.
	failedAtFirst map[string]string
}

// pair returns the command, ready to measure the metrics in shared.
func (c *Command) pair(shared []harness.Measurement) *pairedCommand {
	p := &pairedCommand{
		Command: c, index: make(map[metricKey]int, len(shared)), values: make([]float64, len(shared)),
		extraMetrics: map[metricKey]*extraMetric{}, byRow: map[string][]*extraMetric{},
		failedAtFirst: reasons(c.Sides[head].First.Failed),
	}
	inHead := byKey(c.Sides[head].First.Result)
	for i, b := range shared {
		h := inHead[keyOf(b)]
		measured := c.Kernel.newCase(c.Name, b)
		measured.ReportOnly = measured.ReportOnly || c.Kernel.ReportOnly
		measured.Warnings = append(measured.Warnings, differences(b, h)...)
		p.measured = append(p.measured, measured)
		p.keys = append(p.keys, keyOf(b))
		p.ids[base] = append(p.ids[base], b.ID)
		p.ids[head] = append(p.ids[head], h.ID)
		p.index[keyOf(b)] = i
	}
	for _, m := range c.Sides[base].First.Measurements {
		if !m.Gates {
			s := &extraMetric{Measurement: m}
			p.extraMetrics[keyOf(m)] = s
			p.byRow[m.Name] = append(p.byRow[m.Name], s)
		}
	}
	return p
}

// differences returns warnings of what base and head say differently about a metric.
func differences(b, h harness.Measurement) (warnings []string) {
	if b.Better != h.Better {
		warnings = append(warnings, fmt.Sprintf("head says that %s is better, and was held to base's %s", h.Better, b.Better))
	}
	if b.Label != h.Label {
		warnings = append(warnings, fmt.Sprintf("the implementation changed from %s to %s", cmp.Or(b.Label, b.Name), h.Label))
	}
	return warnings
}

// rowsOf returns a side's rows for the cases at the given indices, or nil for nil.
func (p *pairedCommand) rowsOf(which side.Index, cases []int) (rows []harness.ID) {
	for _, i := range cases {
		rows = append(rows, p.ids[which][i])
	}
	return slices.Compact(rows) // the metrics of a row are next to each other
}

// take returns a run's value for each case at the given indices, or with nil for
// all. The values are valid until the next call.
func (p *pairedCommand) take(which side.Index, result *harness.Result, cases []int) ([]float64, error) {
	result.UseNamesOf(p.Sides[base].First.Result)
	result.UseUnitsOf(p.Sides[base].First.Result)
	for i := range p.values {
		p.values[i] = math.NaN()
	}
	for _, m := range result.Measurements {
		if i, ok := p.index[keyOf(m)]; ok {
			p.values[i] = m.Value
		} else if s := p.extraMetrics[keyOf(m)]; s != nil {
			s.add(which, m.Value)
		}
	}
	values := p.values
	if cases != nil {
		values = values[:len(cases)]
		for n, i := range cases {
			values[n] = p.values[i] // n is at most i, so nothing unread is overwritten
		}
	}
	missing := slices.IndexFunc(values, math.IsNaN)
	if missing >= 0 && cases != nil {
		missing = cases[missing]
	}
	for _, row := range result.Failed {
		_, known := p.failedAtFirst[row.Name]
		if which == head && !known || missing >= 0 && row.Name == p.keys[missing].name {
			reason := fmt.Sprintf("no valid number for %s in a later run: %s", report.JoinName(p.ID(), row.Name), row.Reason)
			return nil, &program.Fault{Kind: report.FaultNoNumber, Reason: reason}
		}
	}
	if missing >= 0 {
		c := &p.measured[missing]
		return nil, program.NoNumber(fmt.Sprintf("a later run left out the %s of %s", c.Metric, c.ID()))
	}
	return values, nil
}

// settle gives the measured cases their outcomes, and puts them ahead of the
// command's other cases.
func (p *pairedCommand) settle(outcomes []sampler.Outcome) {
	for i, o := range outcomes {
		c := &p.measured[i]
		c.Verdict = o.Verdict
		c.Fault = o.Fault
		c.Reason = o.Reason
		c.Change, c.Interval = o.Change, o.Interval
		c.Samples, c.Pairs = o.Samples, len(o.Samples)
		c.Warnings = append(c.Warnings, o.Warnings...)
		if c.Pairs > 0 {
			c.Base, c.Head = new(o.Base), new(o.Head)
		}
		for _, s := range p.byRow[p.keys[i].name] {
			s.addTo(c)
		}
	}
	p.cases = slices.Concat(p.measured, p.cases)
}
