package harness

import "strings"

// isRule reports whether a line only draws a border.
func isRule(line string) bool {
	return strings.TrimLeft(line, "-=+|: ─━═┼╪╇├┤╞╡┡┩┴└┘╧╘╛") == "" && strings.ContainsAny(line, "-=─━═")
}

func scanMarkdown(header string, at *cursor, room int) *table {
	if !containsAny(header, "|", "│", "┃") || !isRule(at.next()) {
		return nil
	}
	t := &table{layout: markdownLayout}
	// What stands before the first bar is a log's prefix if a bar also ends the line.
	fenced := strings.HasSuffix(normalBars(header), "|")
	if t.header = splitMarkdown(header, fenced); len(t.header) < 2 {
		return nil
	}
	for ahead := *at; !ahead.done() && t.fits(room); *at = ahead {
		line := ahead.next()
		if isRule(line) {
			continue
		}
		if !strings.ContainsAny(line, "|│") {
			break
		}
		if cells := splitMarkdown(line, fenced); len(cells) == len(t.header) {
			t.rows = append(t.rows, cells)
		} else {
			t.reject(errRagged(ahead.line, len(cells), len(t.header)))
		}
	}
	return t
}

func normalBars(line string) string {
	return strings.ReplaceAll(strings.ReplaceAll(line, "│", "|"), "┃", "|")
}

func splitMarkdown(line string, fenced bool) []string {
	cells := strings.Split(strings.ReplaceAll(normalBars(line), `\|`, "\x00"), "|")
	if fenced && len(cells) >= 2 {
		cells = cells[1 : len(cells)-1]
	}
	for i, cell := range cells {
		cells[i] = strings.ReplaceAll(strings.Trim(cell, " \t*`"), "\x00", "|")
	}
	return cells
}
