package program

import (
	"slices"
	"strings"

	"github.com/org/magpie-action/internal/config"
	"github.com/org/magpie-action/internal/environ"
)

// PathWords cuts a command into the words that may be paths, with its variables
// expanded. It errs on the side of too many.
func PathWords(c config.Command, env environ.Env) []string {
	cut := func(text string) []string {
		return strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(" \t\n\"'=;&|<>()", r) })
	}
	var words []string
	for _, word := range cut(c.Text()) {
		// A variable may hold one path with a space in it, or several words.
		word = env.Expand(word)
		words = append(words, word)
		if parts := cut(word); !slices.Equal(parts, []string{word}) {
			words = append(words, parts...)
		}
	}
	return words
}
