package harness

import (
	"errors"
	"slices"
	"strings"
	"unicode"
)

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

// peek returns the next line, and stays where it is.
func (at cursor) peek() string { return at.next() }

// A gap is the lines between a table's latest row and the line in hand.
type gap struct {
	lines int
	blank bool   // one of them is
	title string // the last of those that are not
}

// nearby is how many other lines may stand between two rows before the second
// has to look just like the first.
const nearby = 200

// A rowTest says whether a line is a row of its table. It returns an error for
// a line that was meant as one and cannot be read, since passing over that would
// drop a case.
type rowTest func(line string, number int, before gap) (bool, error)

// maxCells bounds the memory of the tables in one input. A row counts as ten at least.
const maxCells = 10 * maxRecords

var errTooManyCells = errors.New("the output's tables hold more than a million rows or ten million cells: print less")

// A tableScanner finds the tables in a text.
type tableScanner struct {
	tables []*table
	room   int // how many more cells there may be
	// spare is how many more bytes may be searched in vain for rows that are not
	// nearby. Those bytes are scanned again, so it keeps reading linear.
	spare int
}

// findTables returns the tables in text, whatever their layout. With onlyUnits
// it takes only those whose header may state a unit, which is far quicker.
func findTables(text string, onlyUnits bool) []*table {
	s := tableScanner{room: maxCells, spare: 2 * len(text)}
	var above, title string
	for at := (cursor{text: text}); !at.done() && s.room > 0; {
		line := at.next()
		if line != "" && (!onlyUnits || mayStateUnit(line)) && s.scanTable(line, &at, above, title) {
			line, title = "", ""
		}
		if above = strings.TrimSpace(line); above != "" && !isRule(above) {
			title = above
		}
	}
	for _, t := range s.tables {
		if s.room <= 0 {
			t.err = errTooManyCells
		}
	}
	return recogniseTools(s.tables)
}

// mayStateUnit reports whether a line could be a header that states a unit. Only
// in pandas' tables, whose header is indented, may a name hold a bare number.
func mayStateUnit(line string) bool {
	for field := range strings.FieldsSeq(line) {
		if line[0] != ' ' && isDigit(field[0]) && isNumber(field) {
			return false
		}
	}
	for word := range strings.FieldsFuncSeq(line, func(r rune) bool { return !unicode.IsLetter(r) }) {
		if word = strings.ToLower(word); timeFactor(word) != 0 || strings.HasSuffix(word, "ps") || word == "unit" {
			return true
		}
	}
	return false
}

// scanTable reports whether header starts a table, and if so moves past it.
func (s *tableScanner) scanTable(header string, at *cursor, above, title string) bool {
	for _, start := range [...]func(string, *cursor) (*table, rowTest){startMarkdown, startCSV, startAligned} {
		ahead := *at
		t, isRow := start(header, &ahead)
		if t == nil {
			continue
		}
		t.above, t.title = above, title
		s.room -= t.cells(len(t.lines)) + 10*len(t.header)
		parts := []*table{t}
		if isRow != nil {
			parts = s.scanRows(t, isRow, &ahead)
		}
		t.tidy()
		for _, part := range parts[1:] {
			part.header, part.split = slices.Clone(t.header), t.split
			part.tidy()
		}
		s.tables, *at = append(s.tables, parts...), ahead
		return true
	}
	return false
}

// cells returns what so many rows count towards maxCells.
func (t *table) cells(rows int) int { return rows * max(len(t.header), 10) }

// scanRows takes the rows of t from among any other lines, up to the next header.
// A title after a blank line starts another table with the same columns, so it
// returns t and those. The cursor ends after the last row.
func (s *tableScanner) scanRows(t *table, isRow rowTest, at *cursor) []*table {
	parts, statesUnit := []*table{t}, namesUnit(t.header)
	var before gap
	ahead := *at
	for !ahead.done() && s.room > 0 && (before.lines < nearby || statesUnit && s.spare > 0) {
		line := ahead.nextOf(t.layout)
		if isRule(line) && before.lines == 0 {
			*at = ahead
			continue
		}
		if before.lines > 0 && startsRuled(line, ahead) {
			break
		}
		ok, err := isRow(line, ahead.line, before)
		if !ok && line != "" && len(t.lines) > 0 && t.endsAt(line, ahead, before) {
			break
		}
		if !ok && err == nil {
			before.add(line)
			continue
		}
		last := parts[len(parts)-1]
		if before.blank && before.title != "" && len(last.lines) > 0 {
			last = &table{layout: t.layout, above: t.above, title: before.title, semicolons: t.semicolons}
			parts = append(parts, last)
			s.room -= 10 * len(t.header)
		}
		if ok {
			last.lines = append(last.lines, line)
			s.room -= t.cells(1)
		} else {
			t.reject(err)
		}
		*at, before = ahead, gap{}
	}
	s.spare -= len(at.text) - len(ahead.text)
	return parts
}

func (g *gap) add(line string) {
	g.lines++
	if text := strings.Trim(line, " \t,;"); text == "" {
		g.blank = true
	} else if !isRule(text) {
		g.title = text
	}
}

// endsAt reports whether a line that is no row of t is the header of another table.
func (t *table) endsAt(line string, after cursor, before gap) bool {
	if startsRuled(line, after) || startsPandas(line, after.peek()) {
		return true
	}
	if header, _ := csvHeader(line, after); header != nil {
		return true
	}
	wide, fields, next := splitWide(line), strings.Fields(line), after.peek()
	startsRows := func(header []string) bool {
		return isHeader(header) && hasNumber(alignedCells(next, len(header)))
	}
	return t.isNextHeader(wide) || before.blank && startsRows(wide) ||
		startsRows(fields) && (fields[0] == t.header[0] || namesUnit(fields) && (before.blank || !namesUnit(t.header)))
}

// startsRuled reports whether line is a header with a rule under it.
func startsRuled(line string, after cursor) bool {
	next := after.peek()
	if !isRule(next) || isRule(line) {
		return false
	}
	return strings.Contains(line, "|") && strings.Contains(next, "|") || isHeader(splitWide(strings.ReplaceAll(normalBars(line), "|", "  ")))
}
