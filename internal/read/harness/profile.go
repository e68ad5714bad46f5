package harness

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"strconv"
	"strings"
)

// A profile is a profiler's CSV. It may be very long, so unlike a table it is
// read a record at a time.
type profile struct {
	text      string // from the header on
	line      int    // of the header
	delimiter rune
	header    []string
	columns   map[string]int // by columnID
}

// findProfile returns the CSV whose header has all the columns, or nil. The
// marker is a word of that header, which spares splitting the other lines.
func findProfile(text, marker string, columns ...string) *profile {
	if !containsAny(text, marker, strings.ToLower(marker), strings.ToUpper(marker)) {
		return nil
	}
	for at := (cursor{text: text}); !at.done(); {
		start := len(text) - len(at.text)
		line := at.next()
		if !containsAny(line, marker, strings.ToLower(marker), strings.ToUpper(marker)) {
			continue
		}
		start += strings.Index(text[start:], line) // after any progress bars
		p := &profile{text: text[start:], line: at.line, delimiter: sniffDelimiter(line), columns: map[string]int{}}
		p.header = splitCSV(line, p.delimiter)
		for i, name := range slices.Backward(p.header) {
			p.columns[columnID(name)] = i
		}
		if !slices.ContainsFunc(columns, func(id string) bool { return p.column(id) < 0 }) {
			return p
		}
	}
	return nil
}

// column returns the index of the first of these columns that exists, or -1.
func (p *profile) column(ids ...string) int {
	for _, id := range ids {
		if i, ok := p.columns[id]; ok {
			return i
		}
	}
	return -1
}

// records yields the rows that reach as far as the column last. The slice is
// reused. Messages, units, totals and repeats of the header are passed over.
func (p *profile) records(c *collector, last int) iter.Seq[[]string] {
	return func(yield func([]string) bool) {
		rest := p.text
		reader := csv.NewReader(&lineReader{next: func() (line string, ok bool) {
			ok = rest != ""
			line, rest, _ = strings.Cut(rest, "\n")
			return strings.TrimRight(line, " "), ok // a space may not follow a closing quote
		}})
		reader.Comma, reader.FieldsPerRecord, reader.ReuseRecord = p.delimiter, -1, true
		reader.Comment, reader.TrimLeadingSpace = '=', p.delimiter != '\t'
		for c.err == nil {
			record, err := reader.Read()
			if len(record) > len(p.header) {
				record = p.joinName(record)
			}
			var syntax *csv.ParseError
			switch {
			case errors.Is(err, io.EOF):
				return
			case errors.As(err, &syntax):
				c.stop(fmt.Errorf("line %d: invalid CSV, perhaps cut short: %w", p.line+syntax.StartLine-1, syntax.Err))
			case countFilled(record) < 2, field(record, last) == p.header[last], record[0] == "Total", record[0] == "TOTAL", isUnitsRow(record):
			case len(record) <= last || countFilled(record[min(len(record), len(p.header)):]) > 0:
				line, _ := reader.FieldPos(0)
				c.stop(fmt.Errorf("line %d: %w", p.line+line-1, errRagged(len(record), len(p.header))))
			case !yield(record):
				return
			}
		}
	}
}

// joinName mends a record whose kernel's name has commas and no quotes, as in
// some files of the first rocprof. The name ends where its brackets close.
func (p *profile) joinName(record []string) []string {
	name, depth := p.column("kernelname", "name"), 0
	for end := name; name >= 0 && end < len(record); end++ {
		cell := record[end]
		if depth += strings.Count(cell, "(") + strings.Count(cell, "<") - strings.Count(cell, ")") - strings.Count(cell, ">"); depth <= 0 {
			return slices.Replace(record, name, end+1, strings.Join(record[name:end+1], ", "))
		}
	}
	return record
}

// style looks through some columns for a number that shows the style. A
// profiler in an English locale separates thousands, so that is the default,
// unless semicolons show that a spreadsheet has saved the file again.
func (p *profile) style(c *collector, columns ...int) numberStyle {
	var style numberStyle
	for record := range p.records(c, 0) {
		for _, i := range columns {
			if style.observe(field(record, i)); style != undecided {
				return style
			}
		}
	}
	if p.delimiter == ';' {
		return unknownLocale
	}
	return decimalPoint
}

// noteLaunch records the number that the profiler gave a launch, if it gave one.
func noteLaunch(r *row, id string) {
	if id == "" {
		return
	}
	if turn, err := strconv.ParseUint(id, 10, 64); err == nil {
		r.ranAt(turn)
	}
}

// field returns a cell, or "" for a column that the record lacks.
func field(record []string, i int) string {
	if i < 0 || i >= len(record) {
		return ""
	}
	return cleanCell(record[i])
}
