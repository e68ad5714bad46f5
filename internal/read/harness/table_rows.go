package harness

import (
	"cmp"
	"fmt"
	"hash/maphash"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/org/magpie-action/report"
)

// A rowReader records the rows of one table, as its plan says.
type rowReader struct {
	*plan
	c      *collector
	prefix string   // of every name
	seen   ordinals // over all the tables of the input
	style  numberStyle

	// The columns, by their use. The settings are in a name only to tell rows apart.
	keys, settings, labels, runs, units, metricNames, values, remarks []int
	isRowName                                                         []bool // by column: its cells are names, which need no "key=" before them
}

func newRowReader(c *collector, p *plan, prefix string, seen ordinals) *rowReader {
	r := &rowReader{
		plan: p, c: c, prefix: prefix, seen: seen,
		keys: p.columns(keyJob), labels: p.columns(labelJob), runs: p.columns(runJob),
		units: p.columns(unitJob), metricNames: p.columns(metricNameJob),
		values: p.columns(valueJob), remarks: p.columns(labelJob, originJob, unused),
	}
	var places []int // they tell any rows apart, so a name falls back on them last
	for _, i := range p.columns(labelJob, originJob) {
		if isPlace(p.header[i]) {
			places = append(places, i)
		} else {
			r.settings = append(r.settings, i)
		}
	}
	r.settings = append(r.settings, places...)
	for _, name := range p.header {
		r.isRowName = append(r.isRowName, rowNames[columnID(name)])
	}
	r.style = p.style(r.values...)
	return r
}

// maxNumbered is the most rows of one name that are told apart by their order.
const maxNumbered = 10

// read records the rows. Those of one name are repetitions only where the config
// or a column such as "run" says so. Any others are numbered, which is right for
// different benchmarks and only costs time for repetitions. Their values do not
// decide it, since a case must be the same one in every run.
func (r *rowReader) read() {
	repeats := !r.guessed() || len(r.config.Metrics) > 0 && len(r.keys) == 0
	namesakes := map[string][]*row{}
	taken := map[uint64]int{}  // how many rows of one name, metric and run have been read
	seed := maphash.MakeSeed() // a hash keeps a million runs in little memory
	for cells := range r.rows() {
		id, place := r.name(cells)+"\n"+joinCells(cells, r.settings), 0
		if !repeats {
			turn := maphash.Comparable(seed, [...]string{id, r.metricOf(cells), joinCells(cells, r.runs)})
			place = taken[turn]
			taken[turn]++
		}
		if place == len(namesakes[id]) {
			r.checkNumbering(cells, place)
			namesakes[id] = append(namesakes[id], r.newRow(cells))
		}
		if r.c.err != nil {
			return
		}
		r.readRow(namesakes[id][place], cells)
	}
}

// checkNumbering asks for the keys where order is too little to go by: a column
// of whole numbers after the results may be one, or the rows are too many.
func (r *rowReader) checkNumbering(cells []string, place int) {
	if place == 0 || len(r.config.Metrics) > 0 {
		return
	}
	for _, i := range r.values {
		if r.samples[i].role != primary && r.content(i) == wholeNumbers && r.survey(i).varies && !r.isResult(i) {
			r.c.stop(r.c.errColumns(r.table, fmt.Sprintf("two rows are named %q, and the column %q may tell them apart", clip(r.name(cells)), clip(r.header[i]))))
			return
		}
	}
	if place == maxNumbered {
		r.c.stop(r.c.errOffer(r.table, fmt.Sprintf("more than %d rows are named %q", maxNumbered, clip(r.name(cells))),
			"print a column that tells them apart or, if they are repetitions, say so"))
	}
}

func (r *rowReader) metricOf(cells []string) string {
	if len(r.metricNames) == 0 && len(r.units) > 0 {
		return lookupUnit(joinCells(cells, r.units)).base
	}
	return joinCells(cells, r.metricNames)
}

func (r *rowReader) newRow(cells []string) *row {
	var settings []pair
	if r.title != "" && !r.isPlot {
		settings = append(settings, pair{"table", r.title})
	}
	stable := slices.Clone(settings)
	for _, i := range r.settings {
		settings = append(settings, pair{r.header[i], cells[i]})
		if r.jobs[i] == labelJob {
			stable = append(stable, pair{r.header[i], cells[i]})
		}
	}
	name := r.name(cells)
	suffix := r.seen.suffix(name + "\n" + joinPairs(settings))
	out := r.c.variant(name+suffix, settings...)
	out.terse = true
	r.c.setKey(out, name+suffix, stable...)
	for i, header := range r.header {
		if r.jobs[i] != valueJob && deviceNames[columnID(header)] {
			r.c.addDevice(cells[i])
		}
	}
	return out
}

// name makes a row's name from its keys.
func (r *rowReader) name(cells []string) string {
	style := decimalPoint
	if r.decimalCommas {
		style = decimalComma
	}
	names := []string{r.prefix}
	var pairs []pair
	for _, i := range r.keys {
		cell := cells[i]
		// With commas alone, 128,128 is as likely a shape as a number.
		if (r.decimalCommas && !isDigits(cell) || strings.ContainsAny(cell, ". ")) && isNumber(cell) {
			if value, ok := style.parse(cell); ok && math.Abs(value) < 1e15 {
				cell = strconv.FormatFloat(value, 'f', -1, 64)
			}
		}
		if r.isRowName[i] {
			names = append(names, cell)
		} else {
			pairs = append(pairs, pair{r.header[i], cell})
		}
	}
	return joinName(append(names, joinPairs(pairs))...)
}

// joinCells returns the cells of some columns that are not missing.
func joinCells(cells []string, columns []int) string {
	var parts []string
	for _, i := range columns {
		if !isMissing(cells[i]) {
			parts = append(parts, cells[i])
		}
	}
	return strings.Join(parts, " ")
}

func (r *rowReader) readRow(out *row, cells []string) {
	if !r.readChecks(out, cells) || !r.hasResult(out, cells) {
		return
	}
	label, rowUnit, rowMetric := joinCells(cells, r.labels), joinCells(cells, r.units), joinCells(cells, r.metricNames)
	for _, i := range r.values {
		s := r.samples[i]
		if isMissing(cells[i]) || isSkip(cells[i]) {
			continue
		}
		s.label, s.unit = label, r.statedUnit(i, rowUnit)
		if rowUnit != "" && columnID(s.metric) == "value" {
			u := lookupUnit(rowUnit)
			if s.metric = cmp.Or(rowMetric, metricFor(u)); !u.isTime() {
				s.role = candidate
			} else {
				s.role = primary
			}
		} else if rowMetric != "" && columnID(s.metric) == "value" {
			s.metric = rowMetric
		}
		r.c.addText(out, cells[i], r.style, s)
	}
}

// readChecks fails the row if a cell says so, and returns false if one skips it.
func (r *rowReader) readChecks(out *row, cells []string) bool {
	for i, k := range r.checks {
		if k != noCheck && isSkip(cells[i]) {
			out.skip(r.header[i] + " is " + cells[i])
			return false
		}
		if k != noCheck && k.fault(cells[i]) != "" {
			out.fail(k.fault(cells[i]), r.header[i]+" is "+cells[i])
		}
	}
	// A column of any name may say FAILED, and so may a note after the last.
	for _, i := range r.remarks {
		if failureWords[firstWord(cells[i])] == report.FaultWrong {
			out.fail(report.FaultWrong, r.header[i]+" is "+cells[i])
		}
	}
	for _, note := range cells[len(r.header):] {
		if fault := failureWords[firstWord(note)]; fault != "" {
			out.fail(fault, "its note is "+note)
		}
	}
	return true
}

// hasResult reports whether the row has a value that gates, and else says why.
// A missing cell is a provider that lacks this shape, unless all of them are.
func (r *rowReader) hasResult(out *row, cells []string) bool {
	missing := -1
	for _, i := range r.values {
		if r.samples[i].role != primary {
			continue
		}
		if !isMissing(cells[i]) && !isSkip(cells[i]) {
			return true
		}
		missing = i
	}
	switch {
	case missing < 0:
		return true
	case isSkip(cells[missing]):
		out.skip(cells[missing])
	default:
		out.fail(report.FaultNoNumber, fmt.Sprintf("%s is %s, which is not a measurement", r.header[missing], cmp.Or(cells[missing], "empty")))
	}
	return false
}
