// Package plain makes untrusted text harmless to show.
//
// Names, reasons and logs come from the change under test. [Line] and [Block]
// make them safe for a terminal and for the log of a GitHub workflow. [Code],
// [Cell], [Prose] and [Fence] do that and also keep them from acting as
// Markdown. [Table] aligns them in columns.
package plain

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"
)

const ellipsis = "…"

// Line returns s as one trimmed line of valid UTF-8, with no escape sequence,
// control character, change of writing direction or workflow command.
func Line(s string) string {
	return defuse(strings.TrimSpace(strip(s, true)))
}

// Block is [Line] for text whose lines and tabs are kept. It has no blank line
// at either end, and no final newline.
func Block(s string) string {
	lines := strings.Split(strip(s, false), "\n")
	for i, line := range lines {
		lines[i] = defuse(strings.TrimRightFunc(line, unicode.IsSpace))
	}
	return strings.Trim(strings.Join(lines, "\n"), "\n")
}

// strip drops all that is not visible text. With flat, each run of line breaks
// and tabs becomes a space.
func strip(s string, flat bool) string {
	if !strings.ContainsFunc(s, func(r rune) bool { return r < ' ' || r > '~' }) {
		return s
	}
	out := make([]byte, 0, len(s))
	for _, r := range stripEscapes(strings.ReplaceAll(s, "\r\n", "\n")) {
		switch {
		case flat && (r == '\t' || breaksLine(r)):
			if len(out) > 0 && out[len(out)-1] != ' ' {
				out = append(out, ' ')
			}
		case breaksLine(r):
			out = append(out, '\n')
		case r == '\t' || !invisible(r):
			out = utf8.AppendRune(out, r)
		}
	}
	return string(out)
}

func breaksLine(r rune) bool {
	return '\n' <= r && r <= '\r' || r == '\u0085' || r == '\u2028' || r == '\u2029'
}

// invisible covers the format characters too, which include those that reorder
// text and those that hide it.
func invisible(r rune) bool {
	return unicode.IsControl(r) || r > unicode.MaxASCII && unicode.Is(unicode.Cf, r)
}

// stripEscapes returns s without its escape sequences.
func stripEscapes(s string) string {
	// Invalid bytes are replaced first, or ansi.Strip would take some for the
	// start of a sequence.
	lines := strings.Split(string([]rune(s)), "\n")
	// A sequence that is never closed swallows the rest of its line, and must
	// not swallow a whole log.
	for i, line := range lines {
		lines[i] = ansi.Strip(line)
	}
	return strings.Join(lines, "\n")
}

// defuse breaks up what GitHub's runner would obey in a line of its log: "::"
// at the start, and "##[" anywhere.
func defuse(line string) string {
	if strings.HasPrefix(strings.TrimSpace(line), "::") {
		line = strings.Replace(line, "::", ": :", 1)
	}
	return strings.ReplaceAll(line, "##[", "## [")
}

// Truncate returns at most limit bytes of s, cut between runes. An ellipsis
// within the limit marks a cut.
func Truncate(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	if limit < len(ellipsis) {
		return ""
	}
	end := limit - len(ellipsis)
	for end > 0 && !utf8.RuneStart(s[end]) {
		end--
	}
	return s[:end] + ellipsis
}

// Tail is [Truncate] for text whose end matters most, such as a log. It keeps
// whole lines unless the last alone is too long.
func Tail(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	if limit < len(ellipsis) {
		return ""
	}
	start := len(s) - limit + len(ellipsis)
	if i := strings.IndexByte(strings.TrimRight(s[start:], "\n"), '\n'); i >= 0 {
		start += i
	}
	for start < len(s) && !utf8.RuneStart(s[start]) {
		start++
	}
	return ellipsis + s[start:]
}
