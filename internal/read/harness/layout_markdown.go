package harness

import "strings"

// isRule reports whether a line only draws a border.
func isRule(line string) bool {
	return strings.TrimLeft(line, "-=+|: ─━═┼╪╇├┤╞╡┡┩┴└┘╧╘╛┌┐┬┏┓┳╒╕╤") == "" && strings.ContainsAny(line, "-=─━═")
}

// startMarkdown starts a table whose cells are set apart by bars.
func startMarkdown(header string, at *cursor) (*table, rowTest) {
	if !containsAny(header, "|", "│", "┃") || !isRule(at.next()) {
		return nil, nil
	}
	// What stands before the first bar is a log's prefix if a bar also ends the line.
	fenced := strings.HasSuffix(normalBars(header), "|")
	t := &table{layout: markdownLayout, split: func(line string) []string { return splitMarkdown(line, fenced) }}
	if t.header = t.split(header); len(t.header) < 2 {
		return nil, nil
	}
	return t, func(line string, number int, before gap) (bool, error) {
		if !strings.ContainsAny(line, "|│┃") || isRule(line) {
			return false, nil
		}
		switch cells := t.split(line); {
		case len(t.lines) > 0 && t.isNextHeader(cells):
			return false, nil
		case before.lines > 0: // logs and progress bars have bars too
			return len(cells) == len(t.header) && t.resembles(cells), nil
		case len(cells) != len(t.header):
			return false, errRagged(number, len(cells), len(t.header))
		}
		return true, nil
	}
}

// resembles reports whether cells has results where the latest row has.
func (t *table) resembles(cells []string) bool {
	return (hasNumber(cells) || isOutcome(cells[len(cells)-1])) && (len(t.lines) == 0 || sameShape(t.split(t.lines[len(t.lines)-1]), cells))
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
