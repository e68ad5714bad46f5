package harness

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

// startAligned starts a table whose columns are set apart by spaces alone.
func startAligned(header string, at *cursor) (*table, rowTest) {
	names := strings.Fields(header)
	// A number may be part of a column's name, as in "Flash 2", but not of every one.
	if len(names) < 2 || isNumber(names[0]) || isRule(header) {
		return nil, nil
	}
	if isRule(at.peek()) {
		at.next()
	}
	first := at.peek()
	if isIndexed(header, first) {
		return scanRightAligned(header, at, pandasLayout), nil
	}
	wide, numbered := splitWide(header), hasNumber(names)
	if numbered && len(wide) < 2 {
		return nil, nil
	}
	for _, columns := range [][]string{wide, names} {
		if cells := alignedCells(first, len(columns)); isHeader(columns) && hasNumber(cells) {
			return startSpaced(columns, first, cells)
		}
	}
	if !numbered && hasNumber(strings.Fields(first)) {
		ahead := *at
		if t := scanRightAligned(header, &ahead, alignedLayout); t != nil && (len(t.lines) > 0 || !namesUnit(wide)) {
			*at = ahead
			return t, t.goOnSpaced()
		}
	}
	// A header that states a unit is sure enough to look past some odd first lines.
	if isHeader(wide) && namesUnit(wide) {
		for ahead := *at; !ahead.done() && ahead.line-at.line < 5; {
			line := ahead.next()
			if cells := splitWide(line); len(cells) == len(wide) && hasNumber(cells) {
				return startSpaced(wide, line, cells)
			} else if isHeader(cells) && namesUnit(cells) {
				break
			}
		}
	}
	return nil, nil
}

// isIndexed reports whether a row starts with a number that has no header.
func isIndexed(header, row string) bool {
	index, _, _ := strings.Cut(row, " ")
	return isDigits(index) && len(header)-len(strings.TrimLeft(header, " ")) > len(index)
}

// startsPandas reports whether two lines start a table as pandas prints it.
func startsPandas(header, row string) bool {
	return isIndexed(header, row) && utf8.RuneCountInString(strings.TrimRight(header, `\ `)) == utf8.RuneCountInString(row)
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
	// last is the index of its last number, which spans the bytes from start to end.
	last, start, end int
}

func newModelRow(line string, cells []string) modelRow {
	m := modelRow{cells: cells, padded: strings.Contains(strings.TrimSpace(line), "  ")}
	for i, cell := range cells {
		if isNumber(cell) {
			m.last = i
		}
	}
	m.start, m.end = span(line, cells, m.last)
	return m
}

// span returns where in line one of its cells lies.
func span(line string, cells []string, column int) (start, end int) {
	for _, cell := range cells[:column+1] {
		start = end + max(0, strings.Index(line[end:], cell))
		end = min(start+len(cell), len(line))
	}
	return start, end
}

// split returns the cells of a line that is shaped like the model, and else nil.
// Words after the last cell are a note, if the cells stand under the model's.
func (m modelRow) split(line string) []string {
	n := len(m.cells)
	ways := [][]string{splitWide(line), strings.Fields(line)}
	for _, cells := range ways {
		if len(cells) == n && sameShape(m.cells, cells) {
			return cells
		}
	}
	for _, cells := range ways {
		if len(cells) <= n || !sameShape(m.cells, cells[:n]) || isNumber(cells[n]) || lookupUnit(cells[n]).known {
			continue
		}
		if start, end := span(line, cells, m.last); m.padded && start < m.end+len(cells[0]) && end > m.start && strings.Contains(line[:start], "  ") ||
			strings.ContainsAny(cells[n][:1], "([<#*") {
			return append(cells[:n], strings.Join(cells[n:], " "))
		}
	}
	return nil
}

// isDamaged reports whether a line that cannot be split has a number where the
// model has its last: its cells have run together, or one is blank.
func (m modelRow) isDamaged(line string) bool {
	fields, n := strings.Fields(line), len(m.cells)
	if !m.padded || len(line) <= m.start || len(fields) == 0 || strings.ContainsAny(line, ":=") && !strings.ContainsAny(m.cells[0], ":=") {
		return false
	}
	if len(fields) > n { // a name with spaces that has outgrown its column
		return n > 2 && sameShape(m.cells[1:], fields[len(fields)-n+1:]) && strings.HasSuffix(line, "  "+fields[len(fields)-1]) && isNumber(fields[len(fields)-1])
	}
	number := numberAtEnd().FindString(fields[max(0, len(fields)-n+m.last)])
	return number != "" && strings.Contains(number, ".") == strings.Contains(m.cells[m.last], ".")
}

var numberAtEnd = lazyRegexp(`[\d.]*\d\W?$`)

func startSpaced(header []string, line string, cells []string) (*table, rowTest) {
	m := newModelRow(line, cells)
	t := &table{layout: alignedLayout, header: header, split: m.split}
	return t, t.spacedTest(m)
}

func (t *table) spacedTest(m modelRow) rowTest {
	return func(line string, number int, before gap) (bool, error) {
		cells := t.split(line)
		switch {
		case cells == nil && before.lines < nearby && m.isDamaged(line):
			return false, fmt.Errorf("line %d: %q looks like a row of the table, but not one of %d cells: "+
				"print two spaces between cells, and - for a missing one", number, clip(strings.TrimSpace(line)), len(t.header))
		case cells == nil:
			return false, nil
		case before.blank || before.lines >= nearby: // what follows a table often sums it up
			sumsUp := strings.HasSuffix(cells[0], ":") || summaryWords[firstWord(cells[0])] && len(t.header) == 2 || isTotal(cells[0])
			return !sumsUp && (!m.padded || len(line) > m.start), nil
		}
		return true, nil
	}
}

// goOnSpaced returns the test for the rows that come after a block of
// right-aligned ones, and nil if t is not sure to be a table of results.
func (t *table) goOnSpaced() rowTest {
	if len(t.lines) == 0 || !namesUnit(t.header) {
		return nil
	}
	block := t.split
	m := newModelRow(t.lines[0], block(t.lines[0]))
	t.split = func(line string) []string {
		if cells := block(line); cells != nil {
			return cells
		}
		return m.split(line)
	}
	return t.spacedTest(m)
}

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
	if len(t.lines) == 0 {
		return nil
	}
	t.header = cutAt(names, cuts)
	t.split = func(line string) []string {
		runes := runesOf(line)
		if len(runes) != len(names) || slices.ContainsFunc(cuts, func(end int) bool { return !endsWord(runes, end) }) || !hasNumber(strings.Fields(line)) {
			return nil
		}
		return cutAt(runes, cuts)
	}
	if len(cuts) < 2 || slices.ContainsFunc(t.header, func(name string) bool { return strings.Contains(name, "  ") }) {
		t.lines, t.header = nil, []string{"?"} // not a table, but its lines need no second look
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
