package harness

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// A job is what a column is used for.
type job int

const (
	open job = iota // not settled yet
	unused
	keyJob
	labelJob
	statusJob
	unitJob
	metricNameJob
	valueJob
)

// A plan says how to read the rows of a table.
type plan struct {
	*table
	jobs    []job
	samples []sample // by column; they describe those that hold values
	// sharesUnit marks the columns that take the unit of the table or the row.
	sharesUnit []bool
	guessed    bool // the keys were not configured
}

func (p *plan) columns(j job) []int {
	var columns []int
	for i, other := range p.jobs {
		if other == j {
			columns = append(columns, i)
		}
	}
	return columns
}

// statesUnit reports whether the table says that something in it is a time or
// a rate, or has a column of units.
func (t *table) statesUnit() bool {
	for i := range t.header {
		if t.measures(i) {
			return true
		}
	}
	return t.column("unit") >= 0 || t.column("units") >= 0
}

// measures reports whether a column is known to hold times or rates.
func (t *table) measures(i int) bool {
	_, unit := headerUnit(t.header[i])
	kind := t.content(i)
	return kind == quantities || kind != freeText && lookupUnit(unit).direction() != ""
}

// newPlan follows the config as far as it goes, and infers the rest.
func newPlan(t *table, config Table, isPlot bool) (*plan, error) {
	p := &plan{table: t, jobs: make([]job, len(t.header)), guessed: len(config.Keys) == 0}
	for j, names := range [...][]string{keyJob: config.Keys, labelJob: config.Labels, unitJob: {config.UnitColumn}, valueJob: config.Metrics} {
		for _, name := range names {
			if name != "" {
				p.jobs[t.column(name)] = job(j)
			}
		}
	}
	if !isPlot {
		p.assignByName(config)
	}
	if len(config.Metrics) == 0 && !p.assignValues(isPlot) || !p.assignRest(len(config.Metrics) == 0) {
		return nil, t.errColumns("cannot tell which columns name a row and which hold results")
	}
	p.describeValues(config, isPlot)
	return p, nil
}

func (p *plan) assignByName(config Table) {
	long := len(config.Metrics) == 0 && p.column("value") >= 0
	labels := labelColumns
	if p.column("kernelName1") >= 0 { // aiter's tuner chose these, which elsewhere may be swept
		labels += " blockm ksplit run1stage"
	}
	for i, name := range p.header {
		switch id := columnID(name); {
		case p.jobs[i] != open:
		case inList(id, volatileColumns):
			p.jobs[i] = unused
		case inList(id, labels) && len(config.Labels) == 0 && (id != "kernelname" || i > 0):
			p.jobs[i] = labelJob
		case inList(id, statusColumns) && p.content(i) != fractions && p.content(i) != quantities:
			p.jobs[i] = statusJob
		case inList(id, "unit units") && config.UnitColumn == "" && config.Unit == "":
			p.jobs[i] = unitJob
		case long && inList(id, "metric metricname"):
			p.jobs[i] = metricNameJob
		case long && id == "value":
			p.jobs[i] = valueJob
		}
	}
}

// assignValues marks the columns that certainly hold results.
func (p *plan) assignValues(isPlot bool) bool {
	first, _ := p.providers()
	if !isPlot {
		first = len(p.header)
		for i := range p.header {
			if p.jobs[i] == open && (p.measures(i) || hasWord(p.header[i], timeWords+" cycles instructions") && p.content(i) != freeText) {
				p.jobs[i] = valueJob
			}
		}
	}
	if first == len(p.header) && !slices.Contains(p.jobs, valueJob) {
		var ok bool
		if first, ok = p.firstValueColumn(p.jobs); !p.guessed {
			first = 0
		} else if !ok {
			return false
		}
	}
	for i := range p.header {
		if p.jobs[i] == open && i >= first && p.content(i) != freeText {
			p.jobs[i] = valueJob
		} else if p.jobs[i] == open && p.guessed && first < len(p.header) {
			p.jobs[i] = keyJob
		}
	}
	return slices.Contains(p.jobs, valueJob)
}

// assignRest takes the columns before the first result for keys, and those
// after it for further results and labels.
func (p *plan) assignRest(moreValues bool) bool {
	first := slices.Index(p.jobs, valueJob)
	for i, name := range p.header {
		if p.jobs[i] != open {
			continue
		}
		kind := p.content(i)
		isResult := kind == quantities || p.measures(i) || hasWord(name, errorWords+" "+spreadWords+" speedup bw")
		switch {
		case kind == noValues && (i > first || isResult):
			p.jobs[i] = unused
		case p.guessed && !isResult && i < first && kind == fractions && moreValues:
			return false
		case p.guessed && !isResult && (i < first && (kind != fractions || !hasWord(name, timeWords+" "+sideWords)) || kind != fractions && inList(columnID(name), nameColumns)):
			p.jobs[i] = keyJob
		case kind == freeText && p.guessed:
			p.jobs[i] = labelJob
		case kind != freeText && moreValues && (i > first || isResult):
			p.jobs[i] = valueJob
		default:
			p.jobs[i] = unused
		}
	}
	return true
}

// errColumns returns a config error that offers a bench_table to edit.
func (t *table) errColumns(problem string) error {
	var keys, metrics []string
	for i, name := range t.header[:min(len(t.header), 40)] {
		if kind := t.content(i); t.measures(i) || kind == fractions || i == len(t.header)-1 && len(metrics) == 0 {
			metrics = append(metrics, strconv.Quote(clip(name)))
		} else {
			keys = append(keys, strconv.Quote(clip(name)))
		}
	}
	return configErrorf("%s: put each column in its place in the kernel's entry\n%s", problem,
		fmt.Sprintf("  bench_table:\n    keys: [%s]\n    metrics: [%s]  # the first one gates", strings.Join(keys, ", "), strings.Join(metrics, ", ")))
}
