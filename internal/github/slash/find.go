package slash

import (
	"regexp"
	"strings"
)

const prefix = "/magpie"

// verbatim lists how the HTML that quotes or hides text opens and closes.
var verbatim = [][2]string{{"<!--", "-->"}, {"<pre", "</pre>"}, {"<code", "</code>"}, {"<blockquote", "</blockquote>"}}

// lineEnds turns each of Markdown's line endings into a newline.
var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// listMarkers matches what starts a list's item, nested ones too.
var listMarkers = regexp.MustCompile(`^(([-*+]|\d{1,9}[.)])[ \t]+)+`)

// find returns what follows /magpie on the first line that starts with it,
// leaving out text that is quoted, shown as code or hidden. In doubt it leaves
// a line out: a missed command is typed again, while a wrong one may run code.
//
// A fence runs to its closing line, as its author meant, even where a list item
// or HTML makes Markdown read it otherwise. A full parser is no choice here:
// anyone can comment, and goldmark takes gigabytes for deeply nested lists.
func find(body string) (string, bool) {
	var fence, closer string // what ends the open code block, or the open HTML
	var quoted, inSpan bool  // a quote or a code span may run on to the next blank line
	body = lineEnds.Replace(body)
	toLastTick := strings.LastIndexByte(body, '`') // in bytes, from the start of the line
	for line := range strings.Lines(body) {
		text := strings.Trim(line, " \t\n")
		item := listMarkers.ReplaceAllString(text, "")
		inSpan = inSpan && toLastTick >= 0
		toLastTick -= len(line)
		switch {
		case fence != "":
			if strings.HasPrefix(text, fence) && strings.Trim(text, fence[:1]) == "" && !indented(line) {
				fence = ""
			}
		case closer != "":
			closer = openHTML(text, closer)
		case text == "":
			quoted, inSpan = false, false
		case opensFence(item) != "":
			fence = opensFence(item)
		case strings.HasPrefix(item, ">"):
			quoted = true
		case !quoted && !inSpan && !indented(line) && isCommand(text):
			return strings.TrimSpace(text)[len(prefix):], true
		default:
			closer = openHTML(text, "")
			inSpan = inSpan || opensSpan(text)
		}
	}
	return "", false
}

func isCommand(text string) bool {
	words := strings.Fields(text)
	return len(words) > 0 && strings.EqualFold(words[0], prefix)
}

// indented reports whether Markdown may take the line for code.
func indented(line string) bool {
	return strings.HasPrefix(line, "    ") || strings.HasPrefix(strings.TrimLeft(line, " "), "\t")
}

// opensFence returns the run of backticks or tildes that opens a code block, or
// else "".
func opensFence(text string) string {
	for _, mark := range []string{"`", "~"} {
		info := strings.TrimLeft(text, mark)
		if run := text[:len(text)-len(info)]; len(run) >= 3 && (mark == "~" || !strings.Contains(info, mark)) {
			return run
		}
	}
	return ""
}

// opensSpan reports whether a code span may go on past the end of a line.
func opensSpan(text string) bool {
	open := ""
	for ticks := range strings.FieldsFuncSeq(text, func(r rune) bool { return r != '`' }) {
		switch open {
		case "":
			open = ticks
		case ticks:
			open = ""
		}
	}
	return open != "" || strings.Contains(text, "\\`")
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
