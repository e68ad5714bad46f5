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
	return configErrorf("%s: put each column in its place in the kernel's entry\n%s", problem, strings.TrimSuffix(offer, "\n"))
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
	slices.SortStableFunc(metrics, func(a, b int) int { return p.merit(b) - p.merit(a) })
	if len(keys) > maxColumns {
		keys = slices.DeleteFunc(keys, func(i int) bool { return !p.survey(i).varies })
	}
	return keys[:min(len(keys), maxColumns)], metrics[:min(len(metrics), maxColumns)]
}

// merit ranks a column as the one to gate.
func (p *plan) merit(i int) int {
	name := p.header[i]
	_, written := headerUnit(name)
	u := lookupUnit(written + p.survey(i).unit)
	switch {
	case hasWord(name, spreadWords, errorWords, ratioWords), strings.Count(name, "%") == 1:
		return 0
	case hasWord(name, sideWords, settingWords), isReference(name):
		return 1
	case u.isTime(), hasWord(name, timeWords):
		return 4
	case u.isRate():
		return 3
	}
	return 2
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
