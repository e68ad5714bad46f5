package plain

import (
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"
)

// A Style is the parameters of an ANSI colour sequence. The zero Style leaves
// text as it is.
type Style string

// The styles that read well on both light and dark terminals.
const (
	Bold   Style = "1"
	Dim    Style = "2"
	Red    Style = "31"
	Green  Style = "32"
	Yellow Style = "33"
)

// Paint returns text in the style.
func (s Style) Paint(text string) string {
	if s == "" || text == "" {
		return text
	}
	return "\x1b[" + string(s) + "m" + text + "\x1b[0m"
}

// A Column says how a [Table] lays out one cell of each row.
type Column struct {
	Title string
	Right bool // align to the right
	// When the table is too wide, Optional columns are left out, and then the
	// cells of Shrink columns lose their middle.
	Optional, Shrink bool
}

// A Table aligns rows of untrusted text. A column whose cells are all empty is
// left out, and so is the row of titles when there are none.
type Table struct {
	Columns []Column
	Width   int // of the terminal, or 0 for no limit
	Color   bool
	rows    []tableRow
}

type tableRow struct {
	style Style
	cells []string
}

// Add appends a row, with at most one cell for each column. Cells pass through
// [Line], but keep the spaces at their end, which can line up digits.
func (t *Table) Add(style Style, cells ...string) {
	row := tableRow{style, make([]string, len(t.Columns))}
	for i, cell := range cells {
		if row.cells[i] = Line(cell); row.cells[i] != "" {
			row.cells[i] += cell[len(strings.TrimRight(cell, " ")):]
		}
	}
	t.rows = append(t.rows, row)
}

// String returns the table, with a newline after each row.
func (t *Table) String() string {
	widths := t.widths()
	padded := t.padded(widths)
	titles := tableRow{style: Dim}
	for _, c := range t.Columns {
		titles.cells = append(titles.cells, c.Title)
	}
	var b strings.Builder
	for _, row := range append([]tableRow{titles}, t.rows...) {
		line := t.layOut(row.cells, widths, padded)
		if line == "" {
			continue
		}
		if t.Color {
			line = row.style.Paint(line)
		}
		b.WriteString(line + "\n")
	}
	return b.String()
}

const (
	gap = "  "
	// minShrunk is the narrowest that a name is still of use.
	minShrunk = 20
	// maxAligned is the widest cell that the others of its column are padded to.
	// A wider one sticks out, so that one long name does not lengthen every row.
	maxAligned = 200
)

func (t *Table) widths() []int {
	widths := make([]int, len(t.Columns))
	total := -len(gap)
	for i, c := range t.Columns {
		for _, row := range t.rows {
			widths[i] = max(widths[i], Width(row.cells[i]))
		}
		if widths[i] > 0 {
			widths[i] = max(widths[i], Width(c.Title))
			total += widths[i] + len(gap)
		}
	}
	for i, c := range t.Columns {
		if c.Optional && widths[i] > 0 && t.Width > 0 && total > t.Width {
			total -= widths[i] + len(gap)
			widths[i] = 0
		}
	}
	for i, c := range t.Columns {
		if c.Shrink && t.Width > 0 {
			cut := max(0, min(total-t.Width, widths[i]-minShrunk))
			widths[i] -= cut
			total -= cut
		}
	}
	return widths
}

// padded returns the width that each column's cells are padded to.
func (t *Table) padded(widths []int) []int {
	padded := slices.Clone(widths)
	for i, c := range t.Columns {
		if widths[i] <= maxAligned {
			continue
		}
		padded[i] = Width(c.Title)
		for _, row := range t.rows {
			if w := Width(row.cells[i]); w <= maxAligned {
				padded[i] = max(padded[i], w)
			}
		}
	}
	return padded
}

func (t *Table) layOut(cells []string, widths, padded []int) string {
	var parts []string
	for i, cell := range cells {
		if widths[i] == 0 {
			continue
		}
		cell = Shorten(cell, widths[i])
		pad := strings.Repeat(" ", max(0, padded[i]-Width(cell)))
		if t.Columns[i].Right {
			parts = append(parts, pad+cell)
		} else {
			parts = append(parts, cell+pad)
		}
	}
	return strings.TrimRight(strings.Join(parts, gap), " ")
}

// Width returns how many columns of a terminal a [Line] takes. It adds up the
// widths of the runes, so the widths of a line's parts add up too.
func Width(s string) int { return ansi.StringWidthWc(s) }

// Shorten fits a [Line] in so many columns by taking out its middle, since the
// names of benchmarks differ at either end.
func Shorten(s string, columns int) string {
	if Width(s) <= columns {
		return s
	}
	if columns < Width(ellipsis) {
		return ""
	}
	// ansi.Truncate and ansi.TruncateLeft can return more columns than they are
	// asked for, when the cut falls in an emoji or a wide rune.
	runes := []rune(s)
	width := func(i int) int { return Width(string(runes[i])) }
	head, tail := 0, len(runes)
	room := columns - Width(ellipsis)
	for ; room-width(head) >= columns/2; head++ {
		room -= width(head)
	}
	for ; room >= width(tail-1); tail-- {
		room -= width(tail - 1)
	}
	return string(runes[:head]) + ellipsis + string(runes[tail:])
}
