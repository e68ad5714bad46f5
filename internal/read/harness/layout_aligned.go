package harness

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

// startAligned starts a table whose columns are set apart by spaces alone.
func startAligned(header string, at *cursor) *table {
	names := strings.Fields(header)
	// A number may be part of a column's name, as in "Flash 2", but not of every one.
	if len(names) < 2 || isNumber(names[0]) || isRule(header) {
		return nil
	}
	if isRule(at.peek()) {
		at.next()
	}
	if isIndexed(header, at.peek()) {
		return scanRightAligned(header, at, pandasLayout)
	}
	wide, next := splitWide(header), at.peek()
	var later *table // whose first row is padded as the header is, perhaps after a log
	if isHeader(wide) {
		if line, cells := firstRow(wide, *at, alignedLayout, splitWide); cells != nil {
			later = startSpaced(wide, line, cells)
		}
	}
	if later != nil && len(next) != len(header) {
		return later
	}
	for _, columns := range [][]string{wide, names} {
		if cells := alignedCells(next, len(columns)); hasNumber(cells) && isHeader(columns) {
			return startSpaced(columns, next, cells)
		}
	}
	ahead := *at
	if !hasNumber(names) {
		if t := scanRightAligned(header, &ahead, alignedLayout); t != nil {
			*at = ahead
			t.goOnSpaced()
			return t
		}
	}
	return later
}

// goOnSpaced lets rows that are not as wide as the header follow a right-aligned block.
func (t *table) goOnSpaced() {
	block, m := t.split, newModelRow(t.lines[0], t.split(t.lines[0]))
	t.split = func(line string) []string {
		if cells := block(line); cells != nil {
			return cells
		}
		return m.split(line)
	}
	t.isRow = m.test(t.split)
}

func startSpaced(header []string, line string, cells []string) *table {
	m := newModelRow(line, cells)
	return &table{layout: alignedLayout, header: header, split: m.split, isRow: m.test(m.split)}
}

// isIndexed reports whether a row starts with a number that has no header.
func isIndexed(header, row string) bool {
	index, _, _ := strings.Cut(row, " ")
	return isDigits(index) && len(header)-len(strings.TrimLeft(header, " ")) > len(index)
}

// splitWide splits a line where it has two spaces or a tab.
func splitWide(line string) []string {
	var cells []string
	for cell := range strings.SplitSeq(strings.ReplaceAll(line, "\t", "  "), "  ") {
		if cell = strings.TrimSpace(cell); cell != "" {
			cells = append(cells, cell)
		}
	}
	return cells
}

// alignedCells splits a line into n cells, or returns nil.
func alignedCells(line string, n int) []string {
	if cells := splitWide(line); len(cells) == n {
		return cells
	}
	if cells := strings.Fields(line); len(cells) == n {
		return cells
	}
	return nil
}

// A modelRow is a row of an aligned table, by which the others are told from log lines.
type modelRow struct {
	cells  []string
	padded bool // some of its cells are two spaces apart
	last   int  // the index of its last number
	start  int  // where in the line that begins
}

func newModelRow(line string, cells []string) modelRow {
	m := modelRow{cells: cells, padded: len(splitWide(line)) > 1}
	for i, cell := range cells {
		if isNumber(cell) {
			m.last, m.start = i, strings.LastIndex(line, cell)
		}
	}
	return m
}

// fields splits a line at every space, but for those that the model has between
// a number and its unit.
func (m modelRow) fields(line string) []string {
	fields := strings.Fields(line)
	for i := len(fields) - 1; i > 0 && strings.Contains(m.cells[m.last], " "); i-- {
		if isNumber(fields[i-1]) && lookupUnit(fields[i]).known {
			fields = slices.Replace(fields, i-1, i+1, fields[i-1]+" "+fields[i])
		}
	}
	return fields
}

// split returns the cells of a line that is shaped like the model, and else nil.
// What follows them is a note if two spaces, a bracket or a mark set it off.
func (m modelRow) split(line string) []string {
	n := len(m.cells)
	for way, cells := range [][]string{splitWide(line), m.fields(line)} {
		switch {
		case len(cells) < n:
		case len(cells) == n && way == 0 && isNumber(cells[m.last]), len(cells) == n && sameShape(m.cells, cells):
			return cells
		case len(cells) == n, !sameShape(m.cells, cells[:n]), isNumber(cells[n]), lookupUnit(cells[n]).known:
		case strings.ContainsAny(cells[n][:1], "([<#*"), strings.Contains(strings.TrimSpace(line), "  "+cells[n]), strings.Contains(line, "  "+cells[n-1]+" "):
			return append(cells[:n], strings.Join(cells[n:], " "))
		}
	}
	return nil
}

// test returns the test for the rows that split finds.
func (m modelRow) test(split func(string) []string) rowTest {
	return func(line string, before gap) (bool, error) {
		cells := split(line)
		switch {
		case cells == nil && m.isDamaged(line):
			return false, fmt.Errorf("%q looks like a row of the table, but not one of %d cells: "+
				"print two spaces between cells, and - for a missing one", clip(strings.TrimSpace(line)), len(m.cells))
		case cells == nil, strings.HasSuffix(cells[0], ":") && !strings.HasSuffix(m.cells[0], ":"):
			return false, nil
		}
		// A line that is not set out as the model is, such as "seed 42", needs more to go by.
		isSetOut := !m.padded || len(line) > m.start || len(splitWide(line)) > 1
		return isSetOut || !before.blank && before.lines < nearby && m.isLikeNumber(cells[m.last]), nil
	}
}

// isDamaged reports whether a line that cannot be split has a number where the
// model has its last: its cells have run together, or one is blank.
func (m modelRow) isDamaged(line string) bool {
	fields, n := m.fields(line), len(m.cells)
	fits := len(fields) == n
	if m.padded {
		fits = len(line) > m.start && len(fields) > 0 && (len(fields) <= n || len(splitWide(line)) > 1)
	}
	if !fits || strings.Contains(line, ": ") {
		return false
	}
	number := numberAtEnd().FindString(fields[max(0, len(fields)-n+m.last)])
	return number != "" && number[0] != '=' && m.isLikeNumber(number)
}

// isLikeNumber reports whether text and the model's last number both have decimals, or neither.
func (m modelRow) isLikeNumber(text string) bool {
	return strings.Contains(text, ".") == strings.Contains(m.cells[m.last], ".")
}

var numberAtEnd = lazyRegexp(`=?[\d.]*\d(?:\W| \S+)?$`)

// scanRightAligned takes the lines that are as wide as the header. It cuts them
// wherever a word ends in all of them, since names and cells may both hold spaces.
func scanRightAligned(header string, at *cursor, kind layout) *table {
	t := &table{layout: kind}
	if strings.HasSuffix(header, `\`) {
		t.reject(errAbridged)
		header = strings.TrimRight(header, `\ `)
	}
	names := []rune(header)
	runesOf := func(line string) []rune {
		runes := []rune(line)
		for i := 0; kind == pandasLayout && i < len(runes) && runes[i] != ' '; i++ {
			runes[i] = ' ' // the index
		}
		return runes
	}
	var cuts []int
	for end := 1; end <= len(names); end++ {
		if endsWord(names, end) {
			cuts = append(cuts, end)
		}
	}
	for ahead := *at; !ahead.done() && len(t.lines) <= maxRecords; *at = ahead {
		line := ahead.next()
		if kind == pandasLayout && strings.HasPrefix(line, "..") {
			t.reject(errAbridged)
			continue
		}
		if utf8.RuneCountInString(line) != len(names) || !hasNumber(strings.Fields(line)) || kind == pandasLayout && !isDigit(line[0]) {
			break
		}
		runes := runesOf(line)
		cuts = slices.DeleteFunc(cuts, func(end int) bool { return !endsWord(runes, end) })
		t.lines = append(t.lines, line)
	}
	t.header = cutAt(names, cuts)
	if len(t.lines) == 0 || len(cuts) < 2 || slices.ContainsFunc(t.header, func(name string) bool { return strings.Contains(name, "  ") }) {
		return nil
	}
	t.split = func(line string) []string {
		runes := runesOf(line)
		if len(runes) != len(names) || slices.ContainsFunc(cuts, func(end int) bool { return !endsWord(runes, end) }) || !hasNumber(strings.Fields(line)) {
			return nil
		}
		return cutAt(runes, cuts)
	}
	return t
}

func endsWord(line []rune, end int) bool {
	return line[end-1] != ' ' && (end == len(line) || line[end] == ' ')
}

func cutAt(line []rune, cuts []int) []string {
	cells, start := make([]string, len(cuts)), 0
	for i, end := range cuts {
		cells[i], start = strings.TrimSpace(string(line[start:end])), end
	}
	return cells
}
