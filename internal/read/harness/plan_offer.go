package harness

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// maxColumns is the most columns that a config may name in each list of a [Table].
const maxColumns = 200

// errColumns returns a config error that offers a bench_table. As it stands it
// reads the table, with each row as a case of its own.
func (c *collector) errColumns(t *table, problem string) error {
	return c.errOffer(t, problem, "put each column in its place")
}

// errOffer is [collector.errColumns] with another remedy.
func (c *collector) errOffer(t *table, problem, remedy string) error {
	keys, metrics := newPlan(t, Table{}, false).proposal()
	if len(metrics) == 0 || c.isTrial {
		return configErrorf("%s, and no column holds results", problem)
	}
	config := Table{Keys: t.names(keys), Metrics: t.names(metrics)}
	offer := "  bench_table:\n"
	if len(keys) > 0 {
		offer += fmt.Sprintf("    keys: [%s]\n", quoteAll(config.Keys))
	}
	offer += fmt.Sprintf("    metrics: [%s]  # the first one gates\n", quoteAll(config.Metrics))
	offer += DirectionHint(c.gatingWith(t, config))
	return configErrorf("%s: %s in the kernel's entry\n%s", problem, remedy, strings.TrimSuffix(offer, "\n"))
}

// gatingWith returns the measurements that would gate if t were read as config says.
func (c *collector) gatingWith(t *table, config Table) []Measurement {
	trial := newCollector(Options{Table: &config, Metrics: c.opts.Metrics})
	trial.isTrial = true
	trial.readTable(t, t.isTritonPlot(), "", ordinals{})
	return slices.DeleteFunc(trial.result().Measurements, func(m Measurement) bool { return !m.Gates })
}

// proposal sorts the columns into keys and metrics, with the main metric first.
func (p *plan) proposal() (keys, metrics []int) {
	last := -1
	for _, i := range p.columns(open, valueJob, metricNameJob) {
		switch kind := p.content(i); {
		case p.column(p.header[i]) != i, p.header[i] == "", kind == noValues: // it cannot be named, or says nothing
		case p.jobs[i] == valueJob, p.isResult(i), kind == fractions:
			metrics = append(metrics, i)
		default:
			keys = append(keys, i)
			if kind == wholeNumbers {
				last = len(keys) - 1
			}
		}
	}
	if len(metrics) == 0 && last >= 0 {
		metrics = []int{keys[last]}
		keys = slices.Delete(keys, last, last+1)
	}
	// Inputs stand before results, so of two with nothing else to go by, the later is the better guess.
	slices.Reverse(metrics)
	slices.SortStableFunc(metrics, func(a, b int) int { return p.doubt(a) - p.doubt(b) })
	// A fraction before the main metric is a key if rows would be merged without it.
	names := p.countNames(keys)
	for _, i := range slices.Sorted(slices.Values(metrics[:min(len(metrics), maxColumns)])) {
		if i < metrics[0] && !p.isResult(i) && p.countNames(append(keys, i)) > names {
			keys = append(keys, i)
			metrics = slices.DeleteFunc(metrics, func(j int) bool { return j == i })
			names = p.countNames(keys)
		}
	}
	slices.Sort(keys)
	if len(keys) > maxColumns {
		keys = slices.DeleteFunc(keys, func(i int) bool { return !p.survey(i).varies })
	}
	return keys[:min(len(keys), maxColumns)], metrics[:min(len(metrics), maxColumns)]
}

// countNames returns how many different rows some columns tell apart.
func (t *table) countNames(columns []int) int {
	names := map[string]bool{}
	for cells := range t.rows() {
		if names[joinCells(cells, columns)] = true; len(names) > MaxMeasurements {
			break
		}
	}
	return len(names)
}

// doubt ranks a column as the one to gate. The least is the likeliest.
func (p *plan) doubt(i int) int {
	name := p.header[i]
	_, written := headerUnit(name)
	u := lookupUnit(written + p.survey(i).unit)
	switch st := standingOf(name, u); {
	case hasWord(name, settingWords):
		return int(aside)
	case st == mainResult && (u.isTime() || hasWord(name, timeWords)):
		return -1
	default:
		return int(st)
	}
}

func (t *table) names(columns []int) []string {
	var names []string
	for _, i := range columns {
		names = append(names, t.header[i])
	}
	return names
}

// quoteAll lists names as YAML, which reads Go's escapes.
func quoteAll(names []string) string {
	var quoted []string
	for _, name := range names {
		quoted = append(quoted, strconv.Quote(name))
	}
	return strings.Join(quoted, ", ")
}
