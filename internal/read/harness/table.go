package harness

import (
	"fmt"
	"slices"
	"strings"
)

// isTable asks for evidence, since log lines often line up by chance: a unit,
// or a layout that only a table has.
func isTable(in *input) bool {
	asked := in.opts.reader() != Auto
	return len(in.resultTables(in.opts.table(), asked)) > 0 && (asked || advice(in.text) == generalAdvice)
}

// resultTables returns the tables that have the configured columns. With none
// configured, those that state a unit are preferred to the rest. Tables with one
// header are taken or left together.
func (in *input) resultTables(config Table, asked bool) []*table {
	wanted := config.columns()
	best, others, rows := map[string]bool{}, map[string]bool{}, map[string]int{}
	headerOf := func(t *table) string { return strings.Join(t.header, "\n") }
	for _, t := range in.tables() {
		rows[headerOf(t)] += len(t.lines)
	}
	for _, t := range in.tables() {
		switch header := headerOf(t); {
		case len(t.lines) == 0 && t.err == nil:
		case len(wanted) > 0:
			if t.hasColumns(wanted) {
				best[header] = true
			}
		case in.extra && !namesUnit(t.header) && t.column("unit") < 0:
		case in.extra && t.prose && rows[header] == 1 && !strings.ContainsAny(header, "_/(["): // "Waiting a second"
		case t.isTritonPlot(), t.statesUnit() && (asked || t.layout != alignedLayout || !t.readsAsProse()):
			best[header] = true
		case asked, t.layout == csvLayout && t.above == "" && (rows[header] > 1 || len(in.opts.Metrics) > 0):
			others[header] = !in.extra
		}
	}
	if len(best) == 0 {
		best = others
	}
	return slices.DeleteFunc(slices.Clone(in.tables()), func(t *table) bool {
		return !best[headerOf(t)] || len(t.lines) == 0 && t.err == nil
	})
}

// readsAsProse catches "time in ms" over "took 12 ms", and their like.
func (t *table) readsAsProse() bool {
	for i, name := range t.header {
		if strings.HasSuffix(name, ":") || strings.HasSuffix(name, ",") || len(t.lines) > 0 && name == t.split(t.lines[0])[i] {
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

func (o Options) table() Table {
	if o.Table == nil {
		return Table{}
	}
	return *o.Table
}

func readTables(c *collector, in *input) {
	config := c.opts.table()
	tables, seen := in.resultTables(config, c.opts.reader() != Auto), ordinals{}
	if len(tables) == 0 && !in.extra {
		c.stop(c.errMissingColumn(in, config))
	}
	keepTitlesIfTelling(tables)
	for _, t := range tables {
		if c.stop(t.err); c.err != nil {
			return
		}
		isPlot := c.opts.reader() == tritonFormat || t.isTritonPlot()
		c.readTable(t, isPlot, t.plotName(in, isPlot), seen)
	}
}

// keepTitlesIfTelling leaves the tables their titles only if each has one of its
// own, with no number in it. Otherwise they may be lines of a log, which change
// from run to run, and the tables go by their order.
func keepTitlesIfTelling(tables []*table) {
	seen, telling := map[string]bool{"": true}, true
	for _, t := range tables {
		t.title = strings.Trim(t.title, "#*=-: ")
		telling = telling && !seen[t.title] && len(t.title) <= 60 && !startsNumber().MatchString(t.title)
		seen[t.title] = true
	}
	for _, t := range tables {
		if !telling {
			t.title = ""
		}
	}
}

var startsNumber = lazyRegexp(`\b\d`)

// readTable records the rows of t, with prefix before their names.
func (c *collector) readTable(t *table, isPlot bool, prefix string, seen ordinals) {
	p := newPlan(t, c.opts.table(), isPlot)
	if !p.infer() {
		c.stop(c.errColumns(t, "cannot tell which columns name a row and which hold results"))
		return
	}
	p.describeValues(c)
	newRowReader(c, p, prefix, seen).read()
}

// errMissingColumn blames the config if the output has a table at all.
func (c *collector) errMissingColumn(in *input, config Table) error {
	if len(in.tables()) == 0 {
		return nil
	}
	largest := slices.MaxFunc(in.tables(), func(a, b *table) int { return len(a.lines)*len(a.header) - len(b.lines)*len(b.header) })
	for _, name := range config.columns() {
		if len(largest.lines) > 0 && largest.column(name) < 0 {
			return c.errColumns(largest, fmt.Sprintf("the table has no column %q", name))
		}
	}
	return nil
}
