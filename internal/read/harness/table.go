package harness

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// isTable asks for evidence, since log lines often line up by chance: a unit,
// or a layout that only a table has.
func isTable(in *input) bool {
	return advice(in.text) == generalAdvice && len(in.resultTables(Table{}, false)) > 0
}

// resultTables returns the tables that have the configured columns. With none
// configured, those that state a unit are preferred to the rest.
func (in *input) resultTables(config Table, asked bool) []*table {
	wanted := config.columns()
	var best, others []*table
	for _, t := range in.tables() {
		switch {
		case len(t.rows) == 0 && t.err == nil:
		case len(wanted) > 0:
			if !slices.ContainsFunc(wanted, func(name string) bool { return t.column(name) < 0 }) {
				best = append(best, t)
			}
		case t.isPlot(), t.statesUnit() && (asked || t.layout != alignedLayout || !t.readsAsProse()):
			best = append(best, t)
		case asked, t.layout == csvLayout && t.above == "" && len(t.rows) > 1:
			others = append(others, t)
		}
	}
	if len(best) == 0 {
		return others
	}
	return best
}

// readsAsProse catches "time in ms" over "took 12 ms", and their like.
func (t *table) readsAsProse() bool {
	for i, name := range t.header {
		if strings.HasSuffix(name, ":") || strings.HasSuffix(name, ",") || name == t.rows[0][i] {
			return true
		}
	}
	return false
}

func (t Table) columns() []string {
	columns := slices.Concat(t.Keys, t.Metrics, t.Labels)
	if t.UnitColumn != "" {
		columns = append(columns, t.UnitColumn)
	}
	return columns
}

func readTables(c *collector, in *input) {
	var config Table
	if c.opts.Table != nil {
		config = *c.opts.Table
	}
	tables, seen := in.resultTables(config, c.opts.reader() != Auto), ordinals{}
	if len(tables) == 0 {
		c.stop(errMissingColumn(in, config))
	}
	for _, t := range tables {
		if c.stop(t.err); c.err != nil {
			return
		}
		isPlot := c.opts.reader() == tritonFormat || t.isPlot()
		p, err := newPlan(t, config, isPlot)
		if c.stop(err); err == nil {
			p.read(c, t.plotName(in, isPlot), seen)
		}
	}
}

// errMissingColumn blames the config if the output has a table at all.
func errMissingColumn(in *input, config Table) error {
	if len(in.tables()) == 0 {
		return nil
	}
	largest := slices.MaxFunc(in.tables(), func(a, b *table) int { return len(a.rows)*len(a.header) - len(b.rows)*len(b.header) })
	for _, name := range config.columns() {
		if len(largest.rows) > 0 && largest.column(name) < 0 {
			return largest.errColumns(fmt.Sprintf("the table has no column %q", name))
		}
	}
	return nil
}

// read records the rows. Those of one name are repetitions within a table, and
// different benchmarks in different tables.
func (p *plan) read(c *collector, prefix string, seen ordinals) {
	values := p.columns(valueJob)
	style := p.style(values...)
	rows, firstCells := map[string]*row{}, map[string][]string{}
	for _, cells := range p.rows {
		name := joinName(prefix, p.name(cells))
		r := rows[name]
		if r == nil {
			r = c.row(seen.next(name))
			rows[name], firstCells[name] = r, cells
		} else if i := p.hiddenKey(firstCells[name], cells); i >= 0 {
			c.stop(p.errColumns(fmt.Sprintf("two rows named %q differ in the column %q", clip(name), clip(p.header[i]))))
		}
		if c.err != nil {
			return
		}
		p.readRow(c, r, cells, style)
	}
}

// hiddenKey returns a column that may tell apart two rows with one name, or -1.
func (p *plan) hiddenKey(a, b []string) int {
	for i, j := range p.jobs {
		s := p.samples[i]
		mayBeKey := j == labelJob || j == valueJob && s.role != primary && s.unit == "" && s.better == "" && isDigits(a[i]) && isDigits(b[i])
		if p.guessed && mayBeKey && a[i] != b[i] {
			return i
		}
	}
	return -1
}

func (p *plan) name(cells []string) string {
	style := decimalPoint
	if p.decimalCommas {
		style = decimalComma
	}
	var names []string
	var pairs []pair
	for _, i := range p.columns(keyJob) {
		cell := cells[i]
		// With commas alone, 128,128 is as likely a shape as a number.
		if value, ok := style.parse(cell); ok && (p.decimalCommas && !isDigits(cell) || strings.ContainsAny(cell, ". ")) && math.Abs(value) < 1e15 {
			cell = strconv.FormatFloat(value, 'f', -1, 64)
		}
		if inList(columnID(p.header[i]), rowNames) {
			names = append(names, cell)
		} else {
			pairs = append(pairs, pair{p.header[i], cell})
		}
	}
	return joinName(append(names, joinPairs(pairs))...)
}

// joined returns the cells of the columns with one job.
func (p *plan) joined(cells []string, j job) string {
	var parts []string
	for _, i := range p.columns(j) {
		if !isMissing(cells[i]) {
			parts = append(parts, cells[i])
		}
	}
	return strings.Join(parts, " ")
}

func (p *plan) readRow(c *collector, r *row, cells []string, style numberStyle) {
	for _, i := range p.columns(statusJob) {
		switch reason := p.header[i] + " is " + cells[i]; {
		case outcome(cells[i]) == "skipped":
			r.skip(reason)
			return
		case outcome(cells[i]) == "failed", inList(strings.ToLower(cells[i]), "false no"):
			r.fail(reason)
		}
	}
	label, rowUnit, rowMetric := p.joined(cells, labelJob), p.joined(cells, unitJob), p.joined(cells, metricNameJob)
	// A missing cell is a provider that lacks this shape, unless all of them are.
	missing, measured := -1, false
	for i, s := range p.samples {
		if s.role != primary {
			continue
		}
		if isMissing(cells[i]) || outcome(cells[i]) == "skipped" {
			missing = i
		} else {
			measured = true
		}
	}
	if missing >= 0 && !measured {
		if outcome(cells[missing]) == "skipped" {
			r.skip(cells[missing])
		} else {
			r.fail(fmt.Sprintf("%s is %s, which is not a measurement", p.header[missing], cmp.Or(cells[missing], "empty")))
		}
		return
	}
	for _, i := range p.columns(valueJob) {
		s := p.samples[i]
		if isMissing(cells[i]) || outcome(cells[i]) == "skipped" {
			continue
		}
		s.label, s.unit = label, p.statedUnit(i, rowUnit)
		if rowUnit != "" && columnID(s.metric) == "value" {
			u := lookupUnit(rowUnit)
			if s.metric = cmp.Or(rowMetric, metricFor(u)); !u.isTime() {
				s.role = candidate
			}
		}
		c.addText(r, cells[i], style, s)
	}
}
