package harness

import (
	"bufio"
	"encoding/csv"
	"slices"
	"strings"
	"sync"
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

// csvHeader returns the columns, if line names some and a row of them follows.
func csvHeader(line string, at cursor) (header []string, delimiter rune) {
	delimiter = sniffDelimiter(line)
	if header = trimEmpty(splitCSV(line, delimiter), 0); !isHeader(header) {
		return nil, 0
	}
	// The first rows may have failed, and hold no number.
	var wordy [][]string
	for tries := 0; tries < 5 && !at.done(); tries++ {
		cells := trimEmpty(splitCSV(at.nextOf(csvLayout), delimiter), len(header))
		if countFilled(cells) == 0 {
			continue
		}
		if len(cells) != len(header) {
			break
		}
		if !hasNumber(cells) {
			wordy = append(wordy, cells)
			continue
		}
		// A title may have as many cells as the header under it.
		if slices.ContainsFunc(wordy, func(cells []string) bool {
			return isHeader(cells) && namesUnit(cells) && !isUnitsRow(cells) && !slices.ContainsFunc(cells[1:], standsForNumber)
		}) {
			break
		}
		return header, delimiter
	}
	return nil, 0
}

// startCSV starts a table whose cells are set apart by commas, semicolons, tabs or bars.
func startCSV(line string, at *cursor) (*table, rowTest) {
	header, delimiter := csvHeader(line, *at)
	if header == nil {
		return nil, nil
	}
	n := len(header)
	t := &table{layout: csvLayout, header: header, semicolons: delimiter == ';'}
	t.split = func(line string) []string { return trimEmpty(splitCSV(line, delimiter), n) }
	return t, func(line string, number int, before gap) (bool, error) {
		if !strings.ContainsRune(line, delimiter) || strings.HasPrefix(line, "# ") {
			return false, nil
		}
		switch cells := t.split(line); {
		case countFilled(cells) == 0, t.isNextHeader(cells):
			return false, nil
		case before.lines >= nearby, before.blank && !hasNumber(cells), line[0] == '#':
			return len(cells) == n && t.resembles(cells), nil
		case len(cells) != n && hasNumber(cells):
			return false, errRagged(number, len(cells), n)
		default:
			return len(cells) == n, nil
		}
	}
}
