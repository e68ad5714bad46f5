package named

import (
	"iter"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
)

var (
	directive    = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[#.]\s*(?:include|embed|incbin)\w*\s*["<]([^">]+)`) })
	makeVariable = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\$(?:\(|ENV\{)(\w+)[)}]`) })
	quotedPath   = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`["'](?:-\w+)?(/[^"'\n]* [^"'\n]*)["']`) })
)

// Outside the tree, a longer text is taken for data or for a whole program, whose
// words name nothing. A tool that the build may never call gets the lower limit.
const (
	maxScript  = 64 << 10
	maxWrapper = 4 << 10
)

// scanFile follows the names in a file. With code, it is a header or a tool.
func (s *search) scanFile(path string, depth int, code bool) {
	text := readText(path)
	var script strings.Builder
	for line := range strings.Lines(text) {
		line = strings.TrimLeft(line, " \t")
		if !strings.HasPrefix(line, "# ") && !strings.HasPrefix(line, "##") {
			script.WriteString(line)
		}
		if !strings.HasPrefix(line, "#") && !strings.HasPrefix(line, ".") {
			continue
		}
		if m := directive().FindStringSubmatch(line); m != nil {
			s.addInclude(filepath.Dir(path), name{m[1], depth, true})
		}
	}
	switch {
	case IsHeader(path), slices.Contains(cFamily, filepath.Ext(path)), depth > maxDepth:
	case code && strings.HasPrefix(text, "#!") && len(text) <= maxWrapper:
		s.scanWords(script.String(), maxDepth)
	case !code && (depth == 0 || len(text) <= maxScript):
		s.scanWords(script.String(), depth)
	}
}

func (s *search) addInclude(from string, n name) {
	if filepath.IsAbs(n.path) {
		s.addPath(n.path, Spelled, n.depth)
		return
	}
	s.try(from, n)
	s.addName(n)
}

// scanWords takes every word of a command or a script for a name.
func (s *search) scanWords(text string, depth int) {
	if strings.Contains(text, "$") {
		text = s.Env.Expand(makeVariable().ReplaceAllString(text, "$${$1}"))
	}
	for _, m := range quotedPath().FindAllStringSubmatch(text, -1) {
		s.addPath(m[1], Spelled, depth)
	}
	if filepath.IsAbs(text) && !strings.Contains(text, "\n") {
		s.addPath(text, Spelled, depth) // a variable's value may hold spaces
	}
	for word := range words(text) {
		if path, ok := absolute(word); ok {
			s.addPath(path, Spelled, depth)
			s.addSuffix(path, depth)
		} else if library, ok := strings.CutPrefix(word, "-l"); ok {
			s.addName(name{"lib" + library + ".a", depth, true})
			s.addName(name{"lib" + library + ".so", depth, true})
		} else {
			s.addWord(strings.TrimPrefix(word, "./"), depth)
		}
	}
}

// addWord takes a word for a file, a package of pkg-config's, a Python module and
// a variable that a program asks for.
func (s *search) addWord(word string, depth int) {
	n := name{path: word, depth: depth}
	if _, known := s.wanted[n]; known {
		return
	}
	s.addName(n)
	if depth == 0 {
		s.addName(name{path: word + ".pc"})
		s.addName(name{path: word + ".py"})
		s.scanWords(s.Env[word], depth)
	}
}

// addSuffix serves a path such as $prefix/gen/table, whose start is a variable of
// a script's own. Any of the folders may be its value.
func (s *search) addSuffix(path string, depth int) {
	if _, err := os.Stat(path); err != nil && depth == 0 && !s.skips(path) {
		s.suffixes = append(s.suffixes, path)
	}
}

func (s *search) joinSuffixes() {
	for _, suffix := range slices.Compact(slices.Sorted(slices.Values(s.suffixes))) {
		first, _, _ := strings.Cut(suffix[1:], "/")
		for _, dir := range s.entries[first] {
			s.addPath(dir+suffix, Searched, 0)
		}
	}
}

// scanWritten takes the full paths in a file that a build wrote.
func (s *search) scanWritten(path string) {
	for word := range words(readText(path)) {
		if path, ok := absolute(word); ok {
			s.addPath(path, Listed, 0)
		}
	}
}

func words(text string) iter.Seq[string] {
	return strings.FieldsFuncSeq(text, func(r rune) bool {
		return r <= ' ' || r < 0x7f && strings.ContainsRune("\"'`=:;,&|<>(){}[]$!#\\", r)
	})
}

// absolute returns the full path in a word such as /opt/lib or -I/opt/lib.
func absolute(word string) (path string, ok bool) {
	i := strings.IndexByte(word, '/')
	if i == 0 || i > 0 && word[0] == '-' && !strings.Contains(word[:i], ".") {
		return word[i:], true
	}
	return "", false
}
