package workspace

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"
)

// This file serves runs that have one tree, or none, in place of one a side.

// A place says how far a folder's commands may reach.
type place struct {
	root    string // stands in for the root of the tree
	open    bool   // any path is allowed
	outside bool   // root is the user's own folder
	since   int64  // files outside that are older than this are the user's
}

// AllowAnyPath lets commands use any path on the machine, and starts relative ones at
// root. That is a folder of the tree, or with an absolute path the user's own,
// of which nothing is ever pruned or reset.
func (d *Dir) AllowAnyPath(root string) {
	outside := filepath.IsAbs(root)
	if !outside {
		root = filepath.Join(d.Root(), root)
	}
	d.place = place{root: root, open: true, outside: outside, since: time.Now().UnixNano()}
}

// ForVariant returns a folder with a home and a temporary folder of its own, which
// shares d's tree, cache and Python environment. It goes when d is released.
func (d *Dir) ForVariant(name string) (*Dir, error) {
	g := &Dir{Path: filepath.Join(d.Path, tmpDir, name), host: d, place: d.place}
	return g, errors.Join(os.MkdirAll(filepath.Join(g.Path, homeDir), 0o755), os.MkdirAll(filepath.Join(g.Path, tmpDir), 0o755))
}

// top returns the path of the folder that was leased.
func (d *Dir) top() string { return cmp.Or(d.host, d).Path }

// Glob lists the regular files that match an absolute pattern and that the
// folder's commands may use. A wildcard passes over those that came with the
// tree, which may be inputs.
func (d *Dir) Glob(pattern string) ([]string, error) {
	top, pattern := d.splitPattern(pattern)
	names, err := doublestar.Glob(os.DirFS(top), pattern, doublestar.WithFilesOnly(), doublestar.WithNoFollow())
	var files []string
	for _, name := range names {
		path := filepath.Join(top, name)
		if name != pattern && d.IsSource(path) {
			continue
		}
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && d.Contains(path) {
			files = append(files, path)
		}
	}
	return files, err
}

// splitPattern parts an absolute pattern into a folder and a pattern from there.
// The side's own path may hold characters that mean something in a pattern.
func (d *Dir) splitPattern(pattern string) (top, rest string) {
	const sep = string(os.PathSeparator)
	top = sep
	for _, dir := range []string{d.top(), d.Root()} {
		if strings.HasPrefix(pattern, dir+sep) {
			top = dir
		}
	}
	return top, strings.TrimPrefix(strings.TrimPrefix(pattern, top), sep)
}

// Open reports whether the folder's commands may use any path, and so the user's own files.
func (d *Dir) Open() bool { return d.place.open }
