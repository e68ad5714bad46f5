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
	cells := strings.Split(line, string(delimiter))
	if strings.Contains(line, `"`) {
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

// nextRecord is next, but goes on to the end of a quoted cell with line breaks.
func (at *cursor) nextRecord() string {
	line := at.next()
	if strings.Count(line, `"`)%2 == 0 {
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
		cells := trimEmpty(splitCSV(at.nextRecord(), delimiter), len(header))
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
		if slices.ContainsFunc(wordy, func(cells []string) bool { return isHeader(cells) && namesUnit(cells) && !isUnitsRow(cells) }) {
			break
		}
		return header, delimiter
	}
	return nil, 0
}

func startsCSV(line string, after cursor) bool {
	header, _ := csvHeader(line, after)
	return header != nil
}

// maxGap is how many other lines may stand between two rows. The lines after a
// table's last row are scanned twice, so it also keeps reading linear.
const maxGap = 200

func scanCSV(line string, at *cursor, room int) *table {
	header, delimiter := csvHeader(line, *at)
	if header == nil {
		return nil
	}
	t := &table{layout: csvLayout, header: header, semicolons: delimiter == ';'}
	for ahead := *at; !ahead.done() && t.fits(room) && ahead.line-at.line < maxGap; {
		line := ahead.nextRecord()
		cells := trimEmpty(splitCSV(line, delimiter), len(header))
		switch {
		case len(t.rows) > 0 && len(cells) != len(header) && startsTable(line, ahead):
			return t
		case countFilled(cells) == 0, len(cells) == 1, slices.Equal(cells, header), strings.HasPrefix(line, "#"):
			continue // the cursor stays, so that lines after the last row are looked at again
		case isHeader(cells) && (len(cells) != len(header) || namesUnit(cells) && !isUnitsRow(cells)):
			if startsCSV(line, ahead) {
				return t
			}
			continue
		case len(cells) == len(header):
			t.rows = append(t.rows, cells)
		case hasNumber(cells):
			t.reject(errRagged(ahead.line, len(cells), len(header)))
		default:
			continue
		}
		*at = ahead
	}
	return t
}
