package slash

import "strings"

const prefix = "/magpie"

// verbatim lists how the HTML that quotes or hides text opens and closes.
var verbatim = [][2]string{{"<!--", "-->"}, {"<pre", "</pre>"}, {"<code", "</code>"}, {"<blockquote", "</blockquote>"}}

// find returns what follows /magpie on the first line that starts with it,
// leaving out text that is quoted, shown as code or hidden. In doubt it leaves
// a line out: a missed command is typed again, while a wrong one may run code.
func find(body string) (string, bool) {
	var fence, closer string // what ends the open code block, or the open HTML
	quoted := false          // a quote runs on to the next blank line
	for line := range strings.Lines(body) {
		text := strings.TrimSpace(line)
		switch {
		case fence != "":
			if strings.HasPrefix(text, fence) && strings.Trim(text, fence[:1]) == "" && !indented(line) {
				fence = ""
			}
		case closer != "":
			closer = openHTML(text, closer)
		case text == "":
			quoted = false
		case opensFence(text) != "":
			fence = opensFence(text)
		case strings.HasPrefix(text, ">"):
			quoted = true
		case !quoted && !indented(line) && strings.EqualFold(strings.Fields(text)[0], prefix):
			return text[len(prefix):], true
		default:
			closer = openHTML(text, "")
		}
	}
	return "", false
}

// indented reports whether Markdown may take the line for code.
func indented(line string) bool {
	return strings.HasPrefix(line, "    ") || strings.HasPrefix(strings.TrimLeft(line, " "), "\t")
}

// opensFence returns the run of backticks or tildes that opens a code block,
// even one in a list item, or else "".
func opensFence(text string) string {
	text = strings.TrimLeft(text, "-*+.)0123456789 ")
	for _, mark := range []string{"`", "~"} {
		info := strings.TrimLeft(text, mark)
		if run := text[:len(text)-len(info)]; len(run) >= 3 && (mark == "~" || !strings.Contains(info, mark)) {
			return run
		}
	}
	return ""
}

// openHTML returns the closer that is awaited after text, given the one that
// was awaited before it.
func openHTML(text, closer string) string {
	text = strings.ToLower(text)
	if closer != "" {
		var closed bool
		if _, text, closed = strings.Cut(text, closer); !closed {
			return closer
		}
	}
	for _, pair := range verbatim {
		if strings.LastIndex(text, pair[0]) > strings.LastIndex(text, pair[1]) {
			return pair[1]
		}
	}
	return ""
}
