package config

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/org/magpie-action/internal/usage"
)

// A loader gathers what there is to say about one file, so that reading can go
// on past a problem.
type loader struct {
	name     string
	problems []note
	warnings []note
	// unknown holds the warnings about unknown keys again. They join an
	// error, since a misspelt key is the usual cause of a missing one.
	unknown []note
}

type note struct {
	line int
	text string
}

func (l *loader) errorf(line int, format string, args ...any) {
	l.problems = append(l.problems, note{line, fmt.Sprintf(format, args...)})
}

func (l *loader) err() error {
	if len(l.problems) == 0 {
		return nil
	}
	notes := l.problems
	for _, n := range l.unknown[:min(len(l.unknown), max(0, maxNotes-len(notes)))] {
		notes = append(notes, note{n.line, "warning: " + n.text})
	}
	return usage.Errorf("%s", strings.Join(l.lines(notes), "\n"))
}

// lines puts notes in the file's order. Aliases lead to one line many times,
// so repeats are dropped.
func (l *loader) lines(notes []note) []string {
	slices.SortFunc(notes, func(a, b note) int {
		return cmp.Or(cmp.Compare(a.line, b.line), cmp.Compare(a.text, b.text))
	})
	notes = slices.Compact(notes)
	var lines []string
	for i, n := range notes {
		if i == maxNotes {
			return append(lines, fmt.Sprintf("%s:%d: and %d more from here on", l.name, n.line, len(notes)-i))
		}
		lines = append(lines, fmt.Sprintf("%s:%d: %s", l.name, max(n.line, 1), printable(n.text)))
	}
	return lines
}

// printable keeps a message on one line and free of terminal escapes, whatever
// text of the file's it repeats.
func printable(s string) string {
	var b strings.Builder
	for _, r := range s {
		if quoted := fmt.Sprintf("%q", r); r == '\\' || r == '\'' {
			b.WriteRune(r)
		} else {
			b.WriteString(quoted[1 : len(quoted)-1])
		}
	}
	return b.String()
}

// quote returns text from the file as it is shown in a message.
func quote(s string) string { return `"` + shorten(s) + `"` }

func shorten(s string) string {
	const most = 60
	if short := fmt.Sprintf("%.*s", most, s); len(short) < len(s) {
		return short + "…"
	}
	return s
}

// nearest returns the name that word is probably a slip for, or "".
func nearest(word string, names []string) string {
	if len(word) > 64 {
		return ""
	}
	word = strings.ReplaceAll(strings.ToLower(word), "-", "_")
	best, least := "", max(2, len(word)/3)+1
	for _, name := range names {
		if len(name) > 64 {
			continue
		}
		d := levenshtein.ComputeDistance(word, strings.ToLower(name))
		if d >= len(word) {
			continue
		}
		if d < least {
			best, least = name, d
		}
	}
	if best != "" {
		return best
	}
	// People also shorten a name, or lengthen it: test_command, timeout_seconds.
	for _, name := range names {
		if strings.HasPrefix(name, word+"_") || strings.HasPrefix(word, name+"_") {
			return name
		}
	}
	return ""
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

// either lists choices as "a, b or c".
func either(choices []string) string {
	last := len(choices) - 1
	if last < 1 {
		return strings.Join(choices, "")
	}
	return strings.Join(choices[:last], ", ") + " or " + choices[last]
}
