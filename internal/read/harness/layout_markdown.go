package harness

import "strings"

// isRule reports whether a line only draws a border.
func isRule(line string) bool {
	return strings.TrimLeft(line, "-=+|: ─━═┼╪╇├┤╞╡┡┩┴└┘╧╘╛┌┐┬┏┓┳╒╕╤") == "" && strings.ContainsAny(line, "-=─━═")
}

// startMarkdown starts a table whose cells are set apart by bars.
func startMarkdown(line string, at *cursor) *table {
	if !containsAny(line, "|", "│", "┃") || !isRule(at.next()) {
		return nil
	}
	// What stands before the first bar is a log's prefix if a bar also ends the line.
	fenced := strings.HasSuffix(normalBars(line), "|")
	split := func(line string) []string { return splitMarkdown(line, fenced) }
	header := split(line)
	if len(header) < 2 {
		return nil
	}
	model := header // and then the latest row
	isRow := func(line string, before gap) (bool, error) {
		bars := normalBars(strings.TrimSpace(line))
		if !strings.Contains(bars, "|") || isRule(line) || fenced && bars[0] != '|' && !strings.HasSuffix(bars, "|") {
			return false, nil
		}
		cells := split(line)
		switch {
		case namesColumns(cells) && (cells[0] == header[0] || namesUnit(cells[1:])),
			before.lines > 0 && !resembles(model, cells): // logs have bars too
			return false, nil
		case len(cells) != len(header):
			return false, errRagged(len(cells), len(header))
		}
		model = cells
		return true, nil
	}
	return &table{layout: markdownLayout, header: header, split: split, isRow: isRow}
}

// resembles reports whether cells has results where model has.
func resembles(model, cells []string) bool {
	return len(cells) == len(model) && (hasNumber(cells) || isOutcome(cells[len(cells)-1])) && sameShape(model, cells)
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
