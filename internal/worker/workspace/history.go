package workspace

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/org/magpie-action/internal/environ"
	"github.com/org/magpie-action/internal/tree"
	"github.com/org/magpie-action/internal/worker/named"
)

// A history says what went into the builds since a folder was last emptied, and
// what came of them.
type history struct {
	// Tree is as in the record that it belongs to, and Sources lists that tree.
	Tree    string
	Sources map[string]version
	// Recipes is as [Dir.Prepare] takes it, for each build that has succeeded.
	Recipes map[string]string
	// Made holds what each of those recipes has made, and Built is the set of
	// those that are up to date.
	Made  map[string]Made
	Built map[string]bool
	// Cache lists the cache folder as the builds left it.
	Cache listing
	// Incremental means that builds have run on what earlier ones had left.
	Incremental bool

	// Reads holds the files of the tree, and the built code, that the builds opened,
	// with how often it takes to build all. Blind means that this is not known.
	Reads map[string]int
	Blind bool
	// Outside holds the files outside the folder that they name, by absolute path.
	Outside map[string]outsideFile
	// Written lists the files outside that they name and seem to write.
	Written []string
	// Texts holds their commands, and the values that their entries give to variables.
	Texts []string
	// Env holds a digest of each variable's value, and Given lists those that the user set.
	Env   map[string]string
	Given []string
}

type version struct {
	Blob string
	Mode tree.Mode
}

func (h *history) ran(recipe string) bool {
	_, ok := h.Made[recipe]
	return ok
}

func (h *history) cachesFiles() bool { return len(h.Cache) > 1 } // one entry is the folder itself

// An outsideFile is the state of a path at the end of a build.
type outsideFile struct {
	Stamp outsideStamp
	Route named.Route
	// Unsettled means that it changed while the build ran, which may have read
	// either version.
	Unsettled bool
}

// An outsideStamp is zero where there is no regular file.
type outsideStamp struct {
	Size, Modified, Changed int64
	Program                 bool
}

func outsideStampOf(path string) outsideStamp {
	var st unix.Stat_t
	if unix.Stat(path, &st) != nil || st.Mode&unix.S_IFMT != unix.S_IFREG {
		return outsideStamp{}
	}
	return outsideStamp{Size: st.Size, Modified: st.Mtim.Nano(), Changed: st.Ctim.Nano(), Program: st.Mode&0o111 != 0}
}

func (f outsideFile) holds(path string) bool { return !f.Unsettled && outsideStampOf(path) == f.Stamp }

// isCode reports whether the file is code, as against a log or a counter.
func (s outsideStamp) isCode(path string) bool {
	return s.Program || named.IsCode(path) || filepath.Ext(path) == ".so"
}

// changedVariable returns a variable that has changed since the last build, and
// that the user has set or that a build can be reading. It returns "" if there is none.
func (d *Dir) changedVariable() string {
	h := &d.history
	now := digests(d.env)
	changed := environ.Env{}
	for name := range environ.Env(now).With(h.Env) {
		if now[name] != h.Env[name] {
			changed[name] = ""
		}
	}
	names := slices.Sorted(maps.Keys(changed))
	forTools := changed.ForTools()
	for _, name := range names {
		if _, ok := forTools[name]; ok || slices.Contains(d.given, name) || slices.Contains(h.Given, name) {
			return name
		}
	}
	if len(names) == 0 {
		return ""
	}
	if name := named.Find(names, h.Texts, d.readSources(h.Sources, h.Reads)); name != "" {
		return name
	}
	var scripts []string // and programs
	for path, f := range h.Outside {
		if f.Route > named.Listed && !named.IsCode(path) && filepath.Ext(path) != ".so" {
			scripts = append(scripts, path)
		}
	}
	return named.Find(slices.Sorted(maps.Keys(changed.Stable())), nil, scripts)
}

// digests leaves out the variables that a side or a shell sets anew.
func digests(env environ.Env) map[string]string {
	out := map[string]string{}
	for name, value := range env {
		if !slices.Contains([]string{"_", "SHLVL", "PWD", "HOME", "TMPDIR"}, name) {
			out[name] = Digest(value)
		}
	}
	return out
}

// readSources returns the paths of the sources that are among reads, or of all if
// what the builds opened is not known.
func (d *Dir) readSources(sources map[string]version, reads map[string]int) (paths []string) {
	for name, v := range sources {
		name = filepath.Join(srcDir, name)
		if _, opened := reads[name]; v.Mode != tree.Symlink && (opened || d.history.Blind) {
			paths = append(paths, d.Abs(name))
		}
	}
	slices.Sort(paths)
	return paths
}

// BuildsOpened reports whether the builds opened a file of the tree, in this run
// or an earlier one. It is false where that is not known.
func (d *Dir) BuildsOpened(file string) bool {
	_, opened := d.history.Reads[filepath.Join(srcDir, file)]
	return opened
}

// BuildsUnseen reports whether the builds may have opened more than is known.
func (d *Dir) BuildsUnseen() bool { return d.history.Blind }

// BuildsRead returns the paths of the files of the tree that the builds may have opened.
func (d *Dir) BuildsRead() []string { return d.readSources(d.history.Sources, d.history.Reads) }

// BuildsWrote reports whether the builds name and seem to write a file outside the folder.
func (d *Dir) BuildsWrote(path string) bool { return slices.Contains(d.history.Written, path) }

// Moved returns a header, a library or a program outside both folders that their
// builds may have met in different versions, or "". written means that it was
// written to, and not just replaced or given other permissions, while they ran.
func Moved(a, b *Dir) (path string, written bool) {
	for _, file := range slices.Sorted(maps.Keys(a.history.Outside)) {
		inA := a.history.Outside[file]
		inB, shared := b.history.Outside[file]
		if !shared || inA.Stamp == inB.Stamp && !inA.Unsettled && !inB.Unsettled || !inA.Stamp.isCode(file) {
			continue
		}
		path = file
		if outsideStampOf(file).Modified >= max(a.began, b.began) {
			return path, true
		}
	}
	return path, false
}

func within(path string, folders []string) bool {
	return slices.ContainsFunc(folders, func(dir string) bool { return strings.HasPrefix(path, dir+string(os.PathSeparator)) })
}
