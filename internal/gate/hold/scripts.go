package hold

import (
	"context"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/org/magpie-action/internal/config"
	"github.com/org/magpie-action/internal/glob"
	"github.com/org/magpie-action/internal/tree"
)

// benchmarkFile matches the usual names of a benchmark's own sources, which a
// command does not name if they are compiled or collected.
var benchmarkFile = regexp.MustCompile(`(?i)(bench|(^|[/_.-])perf[/_.-]).*\.(c|cc|cpp|cxx|cu|cuh|h|hpp|hip|go|rs|py|sh|java)$|_test\.go$`)

// scripts returns, sorted, the changed files that may set how much work a kernel's
// benchmark does under either of its entries.
func (c Change) scripts(base, head config.Kernel) []string {
	reached := slices.Concat(c.Reached(base, measuredCommand(base)), c.Reached(head, measuredCommand(head)))
	all := slices.Compact(slices.Sorted(slices.Values(slices.Concat(reached, scriptsOf(base, c.Files), scriptsOf(head, c.Files)))))
	if len(all) < 2 || slices.ContainsFunc(c.Files, func(name string) bool { return !slices.Contains(all, name) && !tree.IsProse(name) }) {
		return all
	}
	// No other code has changed, so the kernel may be among them, and holding all would
	// compare base with itself. The likeliest script is the first that the command reaches.
	namedLikeOne := slices.DeleteFunc(slices.Clone(all), func(name string) bool { return !benchmarkFile.MatchString(path.Base(name)) })
	return slices.Concat(reached, namedLikeOne, all)[:1]
}

// scriptsOf returns the changed files that a kernel's timed command names, and those
// of its files that are named like benchmarks.
func scriptsOf(k config.Kernel, changed []string) (scripts []string) {
	text := measuredCommand(k).Text() + " " + strings.Join(slices.Collect(maps.Values(k.Env)), " ")
	if k.Serving != nil {
		text += " " + k.Serving.Script
	}
	named := map[string]bool{}
	for _, word := range strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(" \t\n\"'=:;&|<>()", r) }) {
		dir := k.WorkingDir
		for _, root := range []string{"$MAGPIE_ROOT/", "${MAGPIE_ROOT}/"} {
			if rest, ok := strings.CutPrefix(word, root); ok {
				dir = "."
				word = rest
			}
		}
		named[path.Join(dir, word)] = true
		named[path.Join(dir, strings.ReplaceAll(word, ".", "/")+".py")] = true // as python -m takes it
	}
	for _, name := range changed {
		own := len(k.Paths) == 0 || glob.Path(k.Paths, name) || named[path.Dir(name)]
		if named[name] || own && benchmarkFile.MatchString(name) && !slices.Contains(k.SourceFiles, name) {
			scripts = append(scripts, name)
		}
	}
	return scripts
}

// A mixedTrees is a source with one more tree: a side's own, with the other side's
// version of some files.
type mixedTrees struct {
	tree.Source
	id         string
	own, other string
	files      []string
}

// Files implements [tree.Source]. A file that only one of the two has stays as it is.
func (m mixedTrees) Files(ctx context.Context, id string) ([]tree.File, error) {
	if id != m.id {
		return m.Source.Files(ctx, id)
	}
	others, err := m.Source.Files(ctx, m.other)
	if err != nil {
		return nil, err
	}
	taken := map[string]tree.File{}
	for _, f := range others {
		if _, found := slices.BinarySearch(m.files, f.Path); found {
			taken[f.Path] = f
		}
	}
	files, err := m.Source.Files(ctx, m.own)
	files = slices.Clone(files)
	for i, f := range files {
		if other, ok := taken[f.Path]; ok {
			files[i] = other
		}
	}
	return files, err
}
