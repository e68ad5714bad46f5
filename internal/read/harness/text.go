package harness

import (
	"regexp"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
	xunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/width"
)

// lazyRegexp puts off compiling, which every start of the program would pay for.
func lazyRegexp(expr string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expr) })
}

// cleanText returns output as UTF-8 with plain line ends, less colours and the
// prefixes that launchers put on every line. Clean output is not copied.
func cleanText(text string) string {
	if strings.HasPrefix(text, "\xff\xfe") || strings.HasPrefix(text, "\xfe\xff") {
		// A decoder replaces what it cannot read, and does not fail.
		text, _ = xunicode.UTF16(xunicode.LittleEndian, xunicode.UseBOM).NewDecoder().String(text)
	}
	text = strings.TrimPrefix(text, "\ufeff")
	if !utf8.ValidString(text) {
		text = repairUTF8(text)
	}
	if strings.Contains(text, "\r") {
		// A lone CR ends a progress bar's line, and the results may follow it.
		text = strings.ReplaceAll(text, "\r\r\n", "\n")
		text = strings.ReplaceAll(strings.ReplaceAll(text, "\r\n", "\n"), "\r", "\n")
	}
	if strings.Contains(text, "\x1b") {
		text = stripEscapes(text)
	}
	return stripLogPrefixes(strings.ReplaceAll(text, "\u00a0", " "))
}

// repairUTF8 reads each stray byte as Windows-1252, so that "µs" survives.
func repairUTF8(text string) string {
	var out strings.Builder
	out.Grow(len(text))
	for i, r := range text {
		if r == utf8.RuneError && !strings.HasPrefix(text[i:], "\ufffd") {
			r = charmap.Windows1252.DecodeByte(text[i])
		}
		out.WriteRune(r)
	}
	return out.String()
}

// stripEscapes removes the sequences that set colours and move the cursor.
func stripEscapes(text string) string {
	var out strings.Builder
	out.Grow(len(text))
	for text != "" {
		var before string
		before, text, _ = strings.Cut(text, "\x1b")
		out.WriteString(before)
		if strings.HasPrefix(text, "[") || strings.HasPrefix(text, "(") {
			text = strings.TrimLeft(text[1:], "0123456789;:?")
			if text != "" && text[0] >= '@' && text[0] <= '~' {
				text = text[1:]
			}
		}
	}
	return out.String()
}

// logPrefix matches what torchrun, mpirun, Ray and CI logs put before each line.
var logPrefix = lazyRegexp(`^(?:\[(?:rank|default)\d+\]: ?|\[\d+,\d+\]<stdout>: ?|\([\w .]*pid=\d+[^)]*\) |\d{4}-\d\d-\d\dT[\d:.]+Z )+`)

func stripLogPrefixes(text string) string {
	var out strings.Builder
	copied, offset := 0, 0
	for line := range strings.Lines(text) {
		if mayHavePrefix(line) {
			if prefix := logPrefix().FindString(line[:min(len(line), 200)]); prefix != "" {
				out.WriteString(text[copied:offset])
				copied = offset + len(prefix)
			}
		}
		offset += len(line)
	}
	if copied == 0 {
		return text
	}
	out.WriteString(text[copied:])
	return out.String()
}

// mayHavePrefix spares most lines the regular expression.
func mayHavePrefix(line string) bool {
	return len(line) > 10 && (line[0] == '(' || line[0] == '[' && line[1] != '{' || line[4] == '-' && line[10] == 'T')
}

// oneLine trims text and turns its control characters into spaces. JSON can
// hold colours in a form that cleanText does not see.
func oneLine(text string) string {
	if strings.Contains(text, "\x1b") {
		text = stripEscapes(text)
	}
	return strings.TrimSpace(strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text))
}

// cleanCell trims a cell or a unit, and narrows full-width digits and letters.
func cleanCell(text string) string {
	if strings.Contains(text, "\xef") {
		text = width.Fold.String(text)
	}
	return strings.TrimSpace(text)
}

// containsAny reports whether text holds one of the markers.
func containsAny(text string, markers ...string) bool {
	for _, marker := range markers {
		if strings.Contains(text, marker) {
			return true
		}
	}
	return false
}
