package config

import (
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/org/magpie-action/internal/glob"
)

// CheckTree returns warnings about what the file, which they call name, expects
// of the repository and tree lacks. A misspelt glob is valid, yet lets changes
// pass unmeasured.
func (f *File) CheckTree(name string, tree fs.FS) []string {
	l := newLoader(name)
	var patterns []string
	for _, k := range f.Kernels {
		patterns = append(patterns, f.selecting(k)...)
	}
	idle := unmatched(tree, patterns)
	for _, k := range f.Kernels {
		line := f.Lines[k.ID]
		for _, p := range f.selecting(k) {
			if idle[p] {
				l.add(&l.warnings, line, "kernel %s: the path %s matches no file: write it from the repository's root", quote(k.ID), quote(p))
			}
		}
		// A shared build may create the folder, and a variable may lead anywhere.
		dir := path.Clean(k.WorkingDir)
		if len(k.Builds) > 0 || strings.Contains(dir, "$") || !fs.ValidPath(dir) {
			continue
		}
		if info, err := fs.Stat(tree, dir); err != nil || !info.IsDir() {
			l.add(&l.warnings, line, "kernel %s: working_dir %s is not a folder: write it from the repository's root", quote(k.ID), quote(k.WorkingDir))
		}
	}
	return l.lines(l.warnings)
}

// selecting returns the globs that can select a kernel, its builds' among them.
func (f *File) selecting(k Kernel) []string {
	patterns := slices.Clone(k.Paths)
	for _, name := range k.Builds {
		patterns = append(patterns, f.Builds[name].Paths...)
	}
	return slices.DeleteFunc(patterns, func(p string) bool { return strings.HasPrefix(p, "!") })
}

// unmatched returns the patterns that match no file, or none if the tree is too
// large to tell quickly.
func unmatched(tree fs.FS, patterns []string) map[string]bool {
	idle := map[string]bool{}
	for _, p := range patterns {
		idle[p] = true
	}
	tries := 5_000_000
	// The function returns no error, and a folder that cannot be read has no matches.
	_ = fs.WalkDir(tree, ".", func(file string, d fs.DirEntry, _ error) error {
		if d != nil && d.IsDir() && d.Name() == ".git" {
			return fs.SkipDir
		}
		if tries -= len(idle); tries < 0 || len(idle) == 0 {
			clear(idle)
			return fs.SkipAll
		}
		for p := range idle {
			if glob.Path([]string{p}, file) {
				delete(idle, p)
			}
		}
		return nil
	})
	return idle
}
