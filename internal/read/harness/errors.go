package harness

import (
	"errors"
	"fmt"
	"strings"
)

var (
	// ErrConfig is wrapped by the errors that a line of config cures. Their
	// message shows the YAML to add.
	ErrConfig = errors.New("the output needs configuration")
	// ErrUnrecognized is wrapped by the error for output in no known format.
	ErrUnrecognized = errors.New("the output is in no known format")
)

// A kindError belongs to a sentinel without repeating the sentinel's text.
type kindError struct {
	kind    error
	message string
}

func (e kindError) Error() string { return e.message }
func (e kindError) Unwrap() error { return e.kind }

func configErrorf(format string, args ...any) error {
	return kindError{ErrConfig, fmt.Sprintf(format, args...)}
}

// clip shortens text from the output for use in a message.
func clip(text string) string {
	const limit = 160
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "..."
}

// firstLines describes the start of the output, for the end of a message.
func firstLines(text string) string {
	var shown []string
	for line := range strings.Lines(text) {
		if line = oneLine(clip(line)); line != "" {
			shown = append(shown, line)
		}
		if len(shown) == 5 {
			break
		}
	}
	if len(shown) == 0 {
		return "it is empty"
	}
	return "it begins:\n  | " + strings.Join(shown, "\n  | ")
}

// lineAt returns the number of the line that holds text[offset].
func lineAt(text string, offset int) int {
	return 1 + strings.Count(text[:min(offset, len(text))], "\n")
}
