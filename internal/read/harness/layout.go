package harness

import (
	"errors"
	"fmt"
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
	header []string
	rows   [][]string // each as long as the header
	// semicolons marks the CSV of a locale in which 1.024 may be a whole number.
	semicolons, decimalCommas bool
	contents                  []content // by column, once asked for
	err                       error     // why it cannot be trusted; it matters only if the table is read
}

// A cursor walks the lines of a text. A copy of it looks ahead.
type cursor struct {
	text string // what is left
	line int    // the number of the line last returned
}

func (at *cursor) done() bool { return at.text == "" }

// next returns a line less its trailing space. One too long for a table is empty.
func (at *cursor) next() string {
	var line string
	line, at.text, _ = strings.Cut(at.text, "\n")
	at.line++
	if len(line) > 4*maxName {
		return ""
	}
	return strings.TrimRight(line, " ")
}

// maxCells bounds the memory of the tables in one input.
const maxCells = 10 * maxRecords

var errTooManyCells = errors.New("the output's tables hold more than ten million cells: print less")

// findTables returns the tables in text, whatever their layout.
func findTables(text string) []*table {
	var tables []*table
	room, above := maxCells, ""
	for at := (cursor{text: text}); !at.done(); {
		header := at.next()
		var t *table
		for _, scan := range [...]func(string, *cursor, int) *table{scanMarkdown, scanCSV, scanAligned} {
			if ahead := at; t == nil && header != "" {
				if t = scan(header, &ahead, room); t != nil {
					at = ahead
				}
			}
		}
		if t != nil {
			t.above, header = strings.TrimSpace(above), ""
			t.tidy()
			tables = append(tables, t)
			if room -= (len(t.rows) + 10) * len(t.header); room <= 0 {
				for _, t := range tables {
					t.err = errTooManyCells
				}
				break
			}
		}
		above = header
	}
	return tables
}

// fits reports whether t may take another row.
func (t *table) fits(room int) bool { return len(t.rows)*len(t.header) < room }

func (t *table) reject(err error) {
	if t.err == nil {
		t.err = err
	}
}

func errRagged(line, cells, columns int) error {
	return fmt.Errorf("line %d: the row has %d cells and the header %d: it may be cut short, or hold a separator that needs quotes", line, cells, columns)
}

// tidy leaves only the cells that hold names and results.
func (t *table) tidy() {
	if len(t.rows) > 0 && isUnitsRow(t.rows[0]) {
		for i, cell := range t.rows[0] {
			unit := strings.Trim(cell, "()[]")
			if _, stated := headerUnit(t.header[i]); stated == "" && lookupUnit(unit).known {
				t.header[i] += " (" + unit + ")"
			}
		}
		t.rows = t.rows[1:]
	}
	if n := len(t.rows); n > 2 && isTotal(t.rows[n-1][0]) {
		t.rows = t.rows[:n-1]
	}
	for i := 0; t.semicolons && i < len(t.header); i++ {
		t.decimalCommas = t.decimalCommas || t.style(i) == decimalComma
	}
	// pandas writes its index under an empty name.
	if t.header[0] == "" || t.header[0] == "Unnamed: 0" {
		if slices.ContainsFunc(t.rows, func(cells []string) bool { return !isDigits(cells[0]) }) {
			t.header[0] = "name"
		} else {
			t.header = t.header[1:]
			for i := range t.rows {
				t.rows[i] = t.rows[i][1:]
			}
		}
	}
	t.dropMisleadingLabel()
	if slices.Contains(t.header, "...") {
		t.reject(errAbridged)
	}
}

var errAbridged = errors.New(`pandas has left out or wrapped part of the table: print it with to_string(), or save it as CSV`)

func isTotal(cell string) bool { return cell == "Total" || cell == "TOTAL" }

// isUnitsRow reports whether cells holds units, and no name or number.
func isUnitsRow(cells []string) bool {
	if slices.ContainsFunc(cells, func(cell string) bool { return cell != "" && isDigit(cell[0]) || strings.EqualFold(cell, "nan") }) {
		return false
	}
	return !slices.ContainsFunc(cells, func(cell string) bool {
		return !isMissing(cell) && cell != "%" && !lookupUnit(strings.Trim(cell, "()[]")).known
	})
}

// startsTable reports whether line is the header of a table that cannot be
// mistaken. It keeps log lines that look like a table from swallowing a real one.
func startsTable(line string, after cursor) bool {
	next := after.next()
	return isIndexed(line, next) || isRule(next) && isHeader(splitWide(strings.ReplaceAll(line, "|", "  ")))
}

// isHeader reports whether cells could name columns.
func isHeader(cells []string) bool {
	return len(cells) >= 2 && !slices.Contains(cells[1:], "") && !slices.ContainsFunc(cells, isNumber)
}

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
