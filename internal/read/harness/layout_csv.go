package harness

import (
	"bufio"
	"encoding/csv"
	"slices"
	"strings"
	"sync"
	"unicode"
)

// sniffDelimiter returns the separator that a header holds most of, or 0.
func sniffDelimiter(header string) rune {
	best, most := rune(0), 0
	for _, delimiter := range "\t;,|" {
		if n := strings.Count(header, string(delimiter)); n > most {
			best, most = delimiter, n
		}
	}
	return best
}

// lineBuffers spares each quoted line the buffer that a csv.Reader would make.
var lineBuffers = sync.Pool{New: func() any { return bufio.NewReader(nil) }}

// splitCSV splits one line, so that a stray quote in a log cannot swallow the next.
func splitCSV(line string, delimiter rune) []string {
	if delimiter == 0 {
		return nil
	}
	var cells []string
	if !strings.Contains(line, `"`) {
		cells = strings.Split(line, string(delimiter))
	} else {
		buffer := lineBuffers.Get().(*bufio.Reader)
		defer lineBuffers.Put(buffer)
		buffer.Reset(strings.NewReader(line))
		reader := csv.NewReader(buffer)
		reader.Comma, reader.LazyQuotes, reader.TrimLeadingSpace = delimiter, true, delimiter != '\t'
		cells, _ = reader.Read() // with lazy quotes, one line has no error
	}
	for i, cell := range cells {
		cells[i] = cleanCell(cell)
	}
	return cells
}

// nextOf is next, but in a CSV goes on to the end of a quoted cell with line breaks.
func (at *cursor) nextOf(kind layout) string {
	line := at.next()
	if kind != csvLayout || strings.Count(line, `"`)%2 == 0 {
		return line
	}
	joined, ahead := line, *at
	for range 5 {
		if joined += " " + ahead.next(); strings.Count(joined, `"`)%2 == 0 {
			*at = ahead
			return joined
		}
	}
	return line
}

// trimEmpty drops the empty cells that end a row, down to length keep.
func trimEmpty(cells []string, keep int) []string {
	for len(cells) > keep && cells[len(cells)-1] == "" {
		cells = cells[:len(cells)-1]
	}
	return cells
}

// startCSV starts a table whose cells are set apart by commas, semicolons, tabs or bars.
func startCSV(line string, at *cursor) *table {
	delimiter := sniffDelimiter(line)
	header := trimEmpty(splitCSV(line, delimiter), 0)
	if !isHeader(header) {
		return nil
	}
	n := len(header)
	split := func(line string) []string { return trimEmpty(splitCSV(line, delimiter), n) }
	_, model := firstRow(header, *at, csvLayout, split)
	if model == nil {
		return nil
	}
	isRow := func(line string, before gap) (bool, error) {
		if !strings.ContainsRune(line, delimiter) || strings.HasPrefix(line, "# ") {
			return false, nil
		}
		switch cells := split(line); {
		case countFilled(cells) == 0, namesColumns(cells) && (namesUnit(cells) || !slices.ContainsFunc(cells[1:], standsInForValue)):
			return false, nil
		case before.lines >= nearby, before.blank && !hasNumber(cells), line[0] == '#':
			return resembles(model, cells), nil
		case len(cells) != n && hasNumber(cells):
			return false, errRagged(len(cells), n)
		default:
			return len(cells) == n, nil
		}
	}
	return &table{layout: csvLayout, header: header, split: split, isRow: isRow, semicolons: delimiter == ';'}
}

// standsInForValue reports whether a cell is a garbled number such as "<0.01", or
// says why there is none.
func standsInForValue(cell string) bool {
	return strings.ContainsAny(cell, "0123456789") && !strings.Contains(cell, " ") && !unicode.IsLetter(rune(cell[0])) ||
		slices.ContainsFunc(words(cell), isOutcome)
}
