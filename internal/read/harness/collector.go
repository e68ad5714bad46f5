package harness

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/org/magpie-action/internal/glob"
)

// A role is a format's opinion on whether a metric gates.
type role int

const (
	shown     role = iota // gates only if the options ask
	candidate             // one of these gates in a row that has no primary
	primary
)

// A sample is one number as a reader found it.
type sample struct {
	metric   string
	value    float64
	unit     string    // as written; empty if the output states none
	better   Direction // empty leaves it to the unit
	role     role
	exact    bool
	label    string
	origin   string // the part of the output that it came from, where that matters
	summed   bool   // repetitions add up, instead of giving their median
	unscaled bool   // the tool picks a prefix for each value, so store none
}

// A series gathers the repetitions of one metric of one row.
type series struct {
	sample            // the first one, with the options applied
	setting Metric    // the entry of the options that matched
	stated  string    // the unit as the latest sample wrote it
	from    unit      // what stated means
	to      unit      // the unit of values
	values  []float64 // the valid ones
	invalid string    // why a repetition was no measurement
}

// A row gathers what the output says about one benchmark.
type row struct {
	id              ID // its Key stays empty until the rows are named, unless the reader sets it
	name            string
	settings        []pair // what may have to be added to the name: see variant
	series          []*series
	failed, skipped string // reasons
	kinship
}

type seriesKey struct {
	row    *row
	metric string
}

// A collector takes samples from the readers and applies the rules that all
// formats share. After its first error it ignores what it is given.
type collector struct {
	opts   Options
	rows   []*row
	byName map[string]*row
	series map[seriesKey]*series
	err    error
}

func newCollector(opts Options) *collector {
	// A root may lie inside another, and the longer one must go first.
	opts.Roots = slices.Clone(opts.Roots)
	slices.SortFunc(opts.Roots, func(a, b string) int { return len(b) - len(a) })
	return &collector{opts: opts, byName: map[string]*row{}, series: map[seriesKey]*series{}}
}

func (c *collector) stop(err error) {
	if c.err == nil {
		c.err = err
	}
}

// admit reports whether there is room for one more row or metric with this name.
func (c *collector) admit(count int, name string) bool {
	if count >= MaxMeasurements {
		c.stop(fmt.Errorf("the output holds more than %d measurements: run fewer benchmarks in one command", MaxMeasurements))
	}
	if len(name) > maxName {
		c.stop(fmt.Errorf("a name in the output is longer than %d KiB: %s", maxName>>10, oneLine(clip(name))))
	}
	return c.err == nil
}

func (r *row) fail(reason string) {
	r.failed = cmp.Or(r.failed, strings.Clone(oneLine(clip(reason))), "it reported an error")
}

func (r *row) skip(reason string) {
	r.skipped = cmp.Or(r.skipped, strings.Clone(oneLine(clip(reason))), "skipped")
}

// add records one repetition of a metric.
func (c *collector) add(r *row, s sample) {
	if c.err != nil {
		return
	}
	se := c.series[seriesKey{r, s.metric}]
	if se == nil {
		if !c.admit(len(c.series), s.metric) {
			return
		}
		se = c.newSeries(r.name, s)
		c.series[seriesKey{r, se.metric}] = se
		r.series = append(r.series, se)
	}
	if s.unit != se.stated {
		se.stated, se.from = s.unit, lookupUnit(cmp.Or(s.unit, se.setting.Unit))
	}
	value, ok := convert(s.value, se.from, se.to)
	switch {
	case !ok:
		c.stop(fmt.Errorf("%q reports %q both in %q and in %q: give the two different names",
			clip(r.name), clip(s.metric), clip(se.to.name), clip(se.from.name)))
	case !finite(value), value <= 0 && (se.to.isTime() || se.to.isRate()):
		if se.invalid == "" {
			se.invalid = strings.TrimSpace(fmt.Sprintf("%s is %v %s", s.metric, s.value, s.unit))
		}
	default:
		se.values = append(se.values, value)
	}
}

func (c *collector) newSeries(name string, first sample) *series {
	se := &series{sample: first, stated: first.unit, setting: c.opts.setting(name, first.metric)}
	se.metric = strings.Clone(first.metric)
	se.label = strings.Clone(c.withoutPaths(first.label[:min(len(first.label), maxName)]))
	se.from = lookupUnit(strings.Clone(cmp.Or(first.unit, se.setting.Unit)))
	se.to = se.from.stored()
	if first.unscaled {
		se.to = se.from.unscaled()
	}
	se.better = cmp.Or(se.setting.Better, first.better, se.from.direction())
	if se.setting.Exact != nil {
		se.exact = *se.setting.Exact
	}
	return se
}

// setting returns the first entry of Metrics that matches. One written
// NAME::METRIC applies only to the benchmarks that match NAME.
func (o Options) setting(name, metric string) Metric {
	for _, m := range o.Metrics {
		if glob.Name(m.Match, metric) || strings.Contains(m.Match, "::") && glob.Name(m.Match, name+"::"+metric) {
			return m
		}
	}
	return Metric{}
}
