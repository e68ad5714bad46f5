package harness

import (
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
)

// A layout is the way that a table is written.
type layout int

const (
	csvLayout layout = iota
	markdownLayout
	alignedLayout
	pandasLayout // aligned, after an index column with no name
)

// A table is a header and the rows under it, found among other lines.
type table struct {
	layout layout
	above  string // the line before the header
	title  string // the last line before the header that is not blank
	// prose marks a header whose cells are set apart as the words of a sentence are.
	prose  bool
	ranked bool // see cutRank
	header []string
	// lines holds the rows as they were written, which takes no memory of its own.
	lines []string
	// split returns a line's cells: one for each column, and then any note.
	split func(line string) []string
	// isRow is nil for a table that is printed in one piece.
	isRow     rowTest
	continues *table // the one whose header it shares, if it has only a title of its own
	// semicolons marks a CSV that may be from a locale in which 1.024 is a whole
	// number. The other two say what its numbers show.
	semicolons, decimalCommas, decimalPoints bool
	surveys                                  []survey // by column, once asked for
	err                                      error    // why it cannot be trusted; it matters only if the table is read
}

// rows yields the cells of each row.
func (t *table) rows() iter.Seq[[]string] {
	return func(yield func([]string) bool) {
		for _, line := range t.lines {
			if !yield(t.split(line)) {
				return
			}
		}
	}
}

func (t *table) reject(err error) {
	if t.err == nil {
		t.err = err
	}
}

func errRagged(cells, columns int) error {
	return fmt.Errorf("the row has %d cells and the header %d: it may be cut short, or hold a separator that needs quotes", cells, columns)
}

// tidy leaves a header that names each column and its unit, over rows of results.
func (t *table) tidy() {
	if len(t.lines) > 0 && isUnitsRow(t.split(t.lines[0])) {
		for i, cell := range t.split(t.lines[0])[:len(t.header)] {
			unit := strings.Trim(cell, "()[]")
			if _, stated := headerUnit(t.header[i]); stated == "" && lookupUnit(unit).known {
				t.header[i] += " (" + unit + ")"
			}
		}
		t.lines = t.lines[1:]
	}
	for n := len(t.lines); n > 1 && isSummary(t.split(t.lines[n-1])[0]); n-- {
		t.lines = t.lines[:n-1]
	}
	if t.semicolons {
		t.findLocale()
	}
	if t.header[0] == "" || t.header[0] == "Unnamed: 0" {
		t.dropIndex()
	}
	t.dropMisleadingLabel()
	if slices.Contains(t.header, "...") {
		t.reject(errAbridged)
	}
}

func (t *table) findLocale() {
	for cells := range t.rows() {
		for _, cell := range cells {
			var style numberStyle
			if isNumber(cell) {
				style.observe(cell)
			}
			t.decimalCommas = t.decimalCommas || style == decimalComma
			t.decimalPoints = t.decimalPoints || style == decimalPoint
		}
	}
}

// dropIndex deals with the first column of a table from pandas, which has no
// name. It either numbers the rows or names them.
func (t *table) dropIndex() {
	for cells := range t.rows() {
		if !isDigits(cells[0]) {
			t.header[0] = "name"
			return
		}
	}
	split := t.split
	t.header = t.header[1:]
	t.split = func(line string) []string { return split(line)[1:] }
}

var errAbridged = errors.New(`pandas has left out or wrapped part of the table: print it with to_string(), or save it as CSV`)

// isSummary reports whether a row's first cell says that it sums up the others.
// "sum", "mean" and "total" do not: each may be what is measured.
func isSummary(cell string) bool {
	return cell == "Total" || cell == "TOTAL" || inList(strings.ToLower(cell), "geomean speedup ratio")
}

// isUnitsRow reports whether cells holds units, and no name or number.
func isUnitsRow(cells []string) bool {
	if slices.ContainsFunc(cells, func(cell string) bool { return cell != "" && isDigit(cell[0]) || strings.EqualFold(cell, "nan") }) {
		return false
	}
	return !slices.ContainsFunc(cells, func(cell string) bool {
		return strings.Count(cell, " ") > 2 || !isMissing(cell) && cell != "%" && !lookupUnit(strings.Trim(cell, "()[]")).known
	})
}

// isHeader reports whether cells could name columns.
func isHeader(cells []string) bool {
	return len(cells) >= 2 && !slices.Contains(cells[1:], "") && !slices.ContainsFunc(cells, isNumber)
}

// namesColumns is [isHeader] for a line that might also be a row of units, or one that failed.
func namesColumns(cells []string) bool {
	return isHeader(cells) && !isUnitsRow(cells) && !slices.ContainsFunc(cells[1:], standsForNumber)
}

// showsUnit reports whether the header or the first row has a time or a rate.
func (t *table) showsUnit() bool {
	return namesUnit(t.header) || len(t.lines) > 0 && slices.ContainsFunc(t.split(t.lines[0]), func(cell string) bool {
		_, unit, ok := readNumber(cell)
		return ok && lookupUnit(unit).isSpeed()
	})
}

// sameShape reports whether cells has a number, or a word that stands for one,
// wherever model has a number.
func sameShape(model, cells []string) bool {
	for i, cell := range cells {
		if isNumber(model[i]) && !isNumber(cell) && !standsForNumber(cell) {
			return false
		}
	}
	return true
}

// standsForNumber reports whether a cell says why it holds no number.
func standsForNumber(cell string) bool { return isMissing(cell) || isOutcome(cell) }

func hasNumber(cells []string) bool { return slices.ContainsFunc(cells, isNumber) }

func countFilled(cells []string) int {
	n := 0
	for _, cell := range cells {
		if cell != "" {
			n++
		}
	}
	return n
}
