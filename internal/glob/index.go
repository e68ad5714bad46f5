package glob

import (
	"slices"
	"strings"
)

// An Index matches many patterns against one list of paths. It tries each pattern
// once, and only on the paths that hold its literal text.
type Index struct {
	paths   []string
	matches map[string][]int32
}

// NewIndex returns the index of paths, which must be sorted.
func NewIndex(paths []string) *Index { return &Index{paths, map[string][]int32{}} }

// Select returns, in order, the first paths that patterns select, as in [Path].
// With a negative limit it returns them all.
func (x *Index) Select(patterns []string, limit int) []string {
	// Only the stretch of the list in which something is selected needs marks.
	low, high := int32(len(x.paths)), int32(0)
	for _, p := range patterns {
		if !strings.HasPrefix(p, "!") {
			if found := x.match(p); len(found) > 0 {
				low, high = min(low, found[0]), max(high, found[len(found)-1]+1)
			}
		}
	}
	if low >= high {
		return nil
	}
	marks := make([]bool, high-low)
	for _, p := range patterns {
		p, negated := strings.CutPrefix(p, "!")
		for _, i := range x.match(p) {
			if low <= i && i < high {
				marks[i-low] = !negated
			}
		}
	}
	var selected []string
	for i := 0; i < len(marks) && len(selected) != limit; i++ {
		if marks[i] {
			selected = append(selected, x.paths[int(low)+i])
		}
	}
	return selected
}

// match returns the positions of the paths that one pattern matches.
func (x *Index) match(pattern string) []int32 {
	found, known := x.matches[pattern]
	if known {
		return found
	}
	prefix, longest := literals(trim(pattern))
	first, _ := slices.BinarySearch(x.paths, prefix)
	for i := first; i < len(x.paths) && strings.HasPrefix(x.paths[i], prefix); i++ {
		if strings.Contains(x.paths[i], longest) && matchPath(pattern, x.paths[i]) {
			found = append(found, int32(i))
		}
	}
	x.matches[pattern] = found
	return found
}

// literals returns text that every match of a pattern starts with, and the longest
// that is known to be in every match.
func literals(pattern string) (prefix, longest string) {
	start, depth := 0, 0
	for i := 0; i <= len(pattern); i++ {
		if i < len(pattern) && !strings.ContainsRune(`*?{}[\`, rune(pattern[i])) {
			continue
		}
		// A slash beside ** may match nothing.
		if text := strings.Trim(pattern[start:i], "/"); depth == 0 {
			if start == 0 {
				prefix = text
			}
			if len(text) > len(longest) {
				longest = text
			}
		}
		if i == len(pattern) || pattern[i] == '[' || pattern[i] == '\\' {
			break // what follows these is not worth parsing
		}
		switch start = i + 1; pattern[i] {
		case '{':
			depth++
		case '}':
			depth--
		}
	}
	return prefix, longest
}
