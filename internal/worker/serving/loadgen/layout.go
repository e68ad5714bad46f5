package loadgen

import (
	"strings"

	"github.com/tidwall/gjson"
)

// A layout is the line of a chunk, less the text of its token. A stream's chunks
// mostly differ in that alone, and comparing a line with the layout of the last
// costs a small part of parsing it. The zero value matches nothing.
type layout struct {
	before, after string // each includes its quote mark
}

// textPaths are where chunks have their text.
var textPaths = []string{"choices.0.text", "choices.0.delta.content", "choices.0.delta.reasoning_content", "choices.0.delta.reasoning"}

// layoutOf takes a line that holds a valid chunk.
func layoutOf(line string) layout {
	start := strings.IndexByte(line, '{')
	for _, path := range textPaths {
		if text := gjson.Get(line[start:], path); text.Type == gjson.String && text.Index > 0 {
			quote := start + text.Index
			return layout{line[:quote+1], line[quote+len(text.Raw)-1:]}
		}
	}
	return layout{}
}

// matches reports whether line is the same chunk with some other text.
func (l *layout) matches(line []byte) bool {
	end := len(line) - len(l.after)
	if l.before == "" || end < len(l.before) || string(line[:len(l.before)]) != l.before || string(line[end:]) != l.after {
		return false
	}
	// What lies between must not close the string, nor escape its closing quote.
	i := len(l.before)
	for ; i < end && line[i] != '"'; i++ {
		if line[i] == '\\' {
			i++
		}
	}
	return i == end
}
