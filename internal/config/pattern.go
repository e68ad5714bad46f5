package config

import (
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"strings"
	"sync"

	"github.com/org/magpie-action/internal/glob"
)

func (v value) glob() string {
	s := v.trimmed()
	switch {
	case v.isMap() || v.isList():
	case s == "":
		v.invalid("write a glob, or remove it")
	case strings.Contains(s, ", ") || strings.Contains(s, "\n"):
		v.invalid("give each glob a list item of its own")
	case len(s) > maxPattern || alternatives(s) > maxAlternatives:
		v.invalid("keep a glob within the limits of %d bytes and %d alternatives", maxPattern, maxAlternatives)
	case !glob.ValidPath(s):
		v.invalid("close the glob's brackets and braces")
	}
	return s
}

// alternatives returns a bound on the number of globs that braces stand for,
// all of which may be tried on every file.
func alternatives(pattern string) int {
	n := 1
	for _, group := range strings.Split(pattern, "{")[1:] {
		n = min(n*max(2, strings.Count(group, ",")+1), maxAlternatives+1)
	}
	return n
}

// pattern returns the text of a regular expression, whose spaces count, or ""
// if it is refused.
func (v value) pattern() string {
	s := strings.TrimRight(v.text(), "\n")
	if v.l.patterns > maxTotalPatterns {
		v.l.refusals++ // the expression that passed the limit was reported
		return ""
	}
	size, err := patternSize(s)
	switch v.l.patterns += size; {
	case err != nil:
		v.invalid("%v", err)
	case size > maxPattern:
		v.invalid("keep an expression within the limit of %d characters, with repeats such as {100} written out", maxPattern)
	case v.l.patterns > maxTotalPatterns:
		v.errorf("the file's regular expressions add up to more than the limit of %d characters: shorten them", maxTotalPatterns)
	default:
		return s
	}
	return ""
}

// foldedRange matches a range such as (?i)[\x{100}-\x{1e900}], which takes the
// parser milliseconds because it visits each letter.
var foldedRange = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?s)\(\?[a-zU]*i.*\[.*-(\\x\{|\\[0-7]|[[:^ascii:]])`)
})

func patternSize(s string) (int, error) {
	if len(s) > maxPattern {
		return len(s), nil
	}
	if foldedRange().MatchString(s) {
		return len(s), errors.New(`with (?i), a range beyond ASCII is too slow: use a class such as \pL or \p{Han}`)
	}
	re, err := syntax.Parse(s, syntax.Perl)
	if err != nil {
		return maxPattern, fmt.Errorf("write a regular expression in RE2 syntax (%s)", shorten(strings.TrimPrefix(err.Error(), "error parsing regexp: ")))
	}
	// A Unicode class is short to write and slow to build.
	const classSize = 100
	return max(len(s), unrolled(re)) + classSize*strings.Count(strings.ToLower(s), `\p`), nil
}

// unrolled returns about how long an expression is once it is compiled.
func unrolled(re *syntax.Regexp) int {
	n := 0
	for _, sub := range re.Sub {
		n += unrolled(sub)
	}
	switch re.Op {
	case syntax.OpLiteral:
		n = len(re.Rune)
	case syntax.OpRepeat:
		n *= max(re.Min, re.Max)
	}
	return max(n, 1)
}
