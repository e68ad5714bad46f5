package harness

import (
	"slices"
	"strings"
	"unicode/utf8"
)

// scanAligned reads a table whose columns are set apart by spaces alone.
func scanAligned(header string, at *cursor, room int) *table {
	names := strings.Fields(header)
	// A number may be part of a column's name, as in "Flash 2", but not of every one.
	if len(names) < 2 || isNumber(names[0]) || isRule(header) {
		return nil
	}
	if ahead := *at; isRule(ahead.next()) {
		*at = ahead
	}
	ahead := *at
	first := ahead.next()
	if isIndexed(header, first) {
		return scanRightAligned(header, at, room, pandasLayout)
	}
	wide, numbered := splitWide(header), hasNumber(names)
	if numbered && len(wide) < 2 || !hasNumber(strings.Fields(first)) {
		return nil
	}
	for _, columns := range [][]string{wide, names} {
		if isHeader(columns) && alignedCells(first, len(columns)) != nil {
			return scanSpaced(columns, at, room)
		}
	}
	if numbered {
		return nil
	}
	return scanRightAligned(header, at, room, alignedLayout)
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

// scanSpaced takes the lines up to the next empty one or header. Those that
// are not shaped like the first row are log lines.
func scanSpaced(header []string, at *cursor, room int) *table {
	t := &table{layout: alignedLayout, header: header}
	for ahead := *at; !ahead.done() && t.fits(room) && ahead.line-at.line < maxGap; {
		line := ahead.next()
		cells := alignedCells(line, len(header))
		if line == "" || len(t.rows) > 0 && (startsTable(line, ahead) || startsCSV(line, ahead) || isHeader(splitWide(line)) && namesUnit(splitWide(line))) {
			break
		}
		if cells != nil && (len(t.rows) == 0 || sameShape(t.rows[0], cells)) {
			t.rows, *at = append(t.rows, cells), ahead
		}
	}
	return t
}

// sameShape reports whether cells has a number, or a word that stands for one,
// wherever first has a number.
func sameShape(first, cells []string) bool {
	for i, cell := range cells {
		if isNumber(first[i]) && !isNumber(cell) && !isMissing(cell) && outcome(cell) == "" {
			return false
		}
	}
	return true
}

// scanRightAligned cuts the lines wherever a word ends in all of them, since
// names and cells may both hold spaces.
func scanRightAligned(header string, at *cursor, room int, kind layout) *table {
	t := &table{layout: kind}
	if strings.HasSuffix(header, `\`) {
		t.reject(errAbridged)
		header = strings.TrimRight(header, `\ `)
	}
	width := utf8.RuneCountInString(header)
	lines := [][]rune{[]rune(header)}
	for ahead := *at; !ahead.done(); *at = ahead {
		line := ahead.next()
		if kind == pandasLayout && strings.HasPrefix(line, "..") {
			t.reject(errAbridged)
			continue
		}
		if utf8.RuneCountInString(line) != width || !hasNumber(strings.Fields(line)) || kind == pandasLayout && !isDigit(line[0]) {
			break
		}
		runes := []rune(line)
		for i := 0; kind == pandasLayout && i < width && runes[i] != ' '; i++ {
			runes[i] = ' ' // the index
		}
		lines = append(lines, runes)
	}
	if len(lines) == 1 {
		return nil
	}
	cuts := rightEdges(lines)
	t.header = cutAt(lines[0], cuts)
	for _, line := range lines[1:] {
		if t.fits(room) {
			t.rows = append(t.rows, cutAt(line, cuts))
		}
	}
	if len(cuts) < 2 || slices.ContainsFunc(t.header, func(name string) bool { return strings.Contains(name, "  ") }) {
		t.rows, t.header = nil, []string{"?"} // not a table, but its lines need no second look
	}
	return t
}

func rightEdges(lines [][]rune) []int {
	var cuts []int
	for end := 1; end <= len(lines[0]); end++ {
		if !slices.ContainsFunc(lines, func(line []rune) bool { return line[end-1] == ' ' || end < len(line) && line[end] != ' ' }) {
			cuts = append(cuts, end)
		}
	}
	return cuts
}

func cutAt(line []rune, cuts []int) []string {
	cells, start := make([]string, len(cuts)), 0
	for i, end := range cuts {
		cells[i], start = strings.TrimSpace(string(line[start:end])), end
	}
	return cells
}
