package harness

import (
	"cmp"
	"fmt"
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

	// The columns, by their use. identity is the keys with all that might have been one.
	keys, identity, settings, labels, units, metricNames, values, remarks []int
	// summary says that each row already sums up its repetitions, or has a
	// column that may be a setting.
	summary   bool
	isRowName []bool // by column: its cells are names, which need no "key=" before them
}

func newRowReader(c *collector, p *plan, prefix string, seen ordinals) *rowReader {
	r := &rowReader{
		plan: p, c: c, prefix: prefix, seen: seen,
		keys: p.columns(keyJob), units: p.columns(unitJob), metricNames: p.columns(metricNameJob),
		values: p.columns(valueJob), remarks: p.columns(labelJob, originJob, unused),
	}
	withTunable := func(columns []int) []int {
		return slices.Compact(slices.Sorted(slices.Values(slices.Concat(columns, p.tunable))))
	}
	r.identity = withTunable(r.keys)
	r.labels = withTunable(p.columns(labelJob))
	r.settings = slices.DeleteFunc(p.columns(labelJob, originJob), func(i int) bool { return slices.Contains(p.tunable, i) })
	for _, name := range p.header {
		r.isRowName = append(r.isRowName, rowNames[columnID(name)])
	}
	r.style = p.style(r.values...)
	r.summary = len(p.columns(tallyJob)) > 0 || slices.ContainsFunc(r.values, func(i int) bool {
		name, u := p.header[i], p.unitOf(c, i)
		return hasWord(name, middleWords, spreadWords) || len(r.values) > 1 && (!u.isSpeed() || mayBeSetting(name, u))
	})
	return r
}

// A namesake is the rows of a table that nothing but their order tells apart.
type namesake struct {
	first    string         // the line of the first
	count    map[string]int // by metric, in a table with a row for each
	taken    map[string]int // how many of those have been read
	recorded []*row
}

// read records the rows. Those of one name are repetitions where the table or
// the config says so, or where there are three or more of nothing but timings.
// Any others are different benchmarks, as are those of different tables.
func (r *rowReader) read() {
	namesakes := r.findNamesakes()
	repeats := !r.guessed() || r.isPlot || len(r.columns(runJob)) > 0
	for cells := range r.rows() {
		if r.c.err != nil {
			return
		}
		n, metric := namesakes[r.id(cells)], r.metricOf(cells)
		place := 0
		if !repeats && (r.summary || n.count[metric] == 2) {
			place = n.taken[metric]
			n.taken[metric]++
		}
		if place == len(n.recorded) {
			n.recorded = append(n.recorded, r.newRow(cells))
		}
		r.readRow(n.recorded[place], cells)
	}
}

func (r *rowReader) findNamesakes() map[string]*namesake {
	namesakes := map[string]*namesake{}
	for _, line := range r.lines {
		cells := r.split(line)
		id := r.id(cells)
		n := namesakes[id]
		if n == nil {
			n = &namesake{first: line, count: map[string]int{}, taken: map[string]int{}}
			namesakes[id] = n
		} else if i := r.hiddenKey(n.first, cells); i >= 0 {
			r.c.stop(r.c.errColumns(r.table, fmt.Sprintf("two rows named %q differ in the column %q", clip(r.name(cells, r.keys)), clip(r.header[i]))))
		}
		if n.count[r.metricOf(cells)]++; !r.c.admit(len(namesakes)-1, "") {
			break
		}
	}
	return namesakes
}

func (r *rowReader) id(cells []string) string {
	return r.name(cells, r.identity) + "\n" + joinCells(cells, r.settings)
}

func (r *rowReader) metricOf(cells []string) string {
	if len(r.metricNames) == 0 && len(r.units) > 0 {
		return lookupUnit(joinCells(cells, r.units)).base
	}
	return joinCells(cells, r.metricNames)
}

// hiddenKey returns a column of whole numbers in which two rows of one name
// differ, and that may therefore be a key after the results. It is -1 if none is.
func (r *rowReader) hiddenKey(firstLine string, cells []string) int {
	if !r.guessed() || len(r.config.Metrics) > 0 {
		return -1
	}
	for _, i := range r.values {
		s := r.samples[i]
		if s.role != primary && s.unit == "" && s.better == "" && isDigits(cells[i]) && !r.isResult(i) {
			if first := r.split(firstLine)[i]; first != cells[i] && isDigits(first) {
				return i
			}
		}
	}
	return -1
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
	name := r.name(cells, r.keys)
	suffix := r.seen.suffix(name + "\n" + joinPairs(settings))
	out := r.c.variant(name+suffix, settings...)
	out.terse = true
	r.c.setKey(out, r.name(cells, r.identity)+suffix, stable...)
	for i, header := range r.header {
		if r.jobs[i] != valueJob && deviceNames[columnID(header)] {
			r.c.addDevice(cells[i])
		}
	}
	return out
}

// name makes a row's name from its cells in some columns.
func (r *rowReader) name(cells []string, columns []int) string {
	style := decimalPoint
	if r.decimalCommas {
		style = decimalComma
	}
	names := []string{r.prefix}
	var pairs []pair
	for _, i := range columns {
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
