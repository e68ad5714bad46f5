package depend

import (
	"context"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/org/magpie-action/internal/glob"
	"github.com/org/magpie-action/internal/tree"
	"github.com/org/magpie-action/internal/usage"
)

const (
	maxText  = 32 << 20  // bytes of a file that is read, which is above any amalgamated source
	maxLinks = 40        // followed for one path, as on Linux
	maxNames = 2_000_000 // of files, with those that lead through links to folders
)

// A Tree is head's files.
type Tree interface {
	// Files lists them. A path that ends in a slash is a submodule, whose files are not listed.
	Files() []tree.File
	// Read calls each with the content of those of files that have at most limit bytes.
	Read(ctx context.Context, files []tree.File, limit int64, each func(tree.File, []byte)) error
}

// A Graph is the files of both sides, and what has been read of them. A name is a
// clean path from the root, which may lead through symbolic links.
type Graph struct {
	changed map[string]bool
	files   map[string]tree.File // head's
	links   map[string]string    // each one's target, as written
	// changedLinks lists the changed files that are, or may have been, links to folders.
	changedLinks []string
	// hidesChanges means that a changed link or submodule may lead to names that are not listed.
	hidesChanges bool
	// unopened lists the submodules whose files are not known.
	unopened []string

	// index holds the name of every file, children the names within each folder, and
	// byBase the names of files and folders by their last element.
	index    *glob.Index
	children map[string][]string
	byBase   map[string][]string

	read func(files []tree.File, each func(tree.File, []byte))
	// err is the first failure to read.
	err error

	// The rest is worked out once, for all kernels.
	sources   map[string]*source
	texts     map[string]string
	suffixes  map[string][]string
	makefiles map[string]*makefile
	projects  map[string]*cmakeProject
	packages  map[string]map[string]string
}

// New returns the graph of a tree, in which the files named by changed differ from the
// other side's. With a nil tree, it finds only what entries themselves name.
func New(ctx context.Context, t Tree, changed []string) (*Graph, error) {
	g := &Graph{
		changed: map[string]bool{}, files: map[string]tree.File{}, links: map[string]string{},
		children: map[string][]string{".": nil}, byBase: map[string][]string{},
		sources: map[string]*source{}, texts: map[string]string{}, suffixes: map[string][]string{},
		makefiles: map[string]*makefile{}, projects: map[string]*cmakeProject{}, packages: map[string]map[string]string{},
	}
	g.read = func(files []tree.File, each func(tree.File, []byte)) {
		if g.err == nil && len(files) > 0 {
			g.err = t.Read(ctx, files, maxText, each)
		}
	}
	names := map[string]bool{}
	add := func(name string) {
		if strings.HasSuffix(name, "/") {
			g.unopened = append(g.unopened, name)
		}
		g.addName(names, strings.TrimSuffix(name, "/"))
	}
	var links []tree.File
	if t != nil {
		for _, f := range t.Files() {
			add(f.Path)
			if g.files[f.Path] = f; f.Mode == tree.Symlink {
				links = append(links, f)
			}
		}
	}
	for _, name := range changed {
		add(name)
		g.changed[name] = true
		if f, inHead := g.files[name]; path.Ext(name) == "" && (f.Mode == tree.Symlink || !inHead && t != nil) {
			g.changedLinks = append(g.changedLinks, name)
		}
	}
	g.hidesChanges = len(g.changedLinks) > 0 || slices.ContainsFunc(g.unopened, func(name string) bool { return g.changed[name] })
	g.read(links, func(f tree.File, target []byte) { g.links[f.Path] = string(target) })
	for _, link := range links {
		g.addLinked(names, link.Path, nil)
	}
	if len(names) > maxNames {
		return nil, usage.Errorf("with its symbolic links the tree has over %d files: leave some out with exclude: in magpie.yaml", maxNames)
	}
	g.index = glob.NewIndex(slices.Sorted(maps.Keys(names)))
	return g, g.err
}

// addName adds a file's name to names, and to its folders.
func (g *Graph) addName(names map[string]bool, name string) {
	if names[name] {
		return
	}
	names[name] = true
	for listed := g.isFolder(name); !listed; name = path.Dir(name) {
		dir := path.Dir(name)
		listed = g.isFolder(dir) || names[dir]
		g.children[dir] = append(g.children[dir], name)
		g.byBase[path.Base(name)] = append(g.byBase[path.Base(name)], name)
	}
}

// addLinked adds the names that lead through name, if that is a folder or a link to
// one. within holds the real folders that are being added, to end a loop of links.
func (g *Graph) addLinked(names map[string]bool, name string, within []string) {
	folder := g.follow(name)
	if folder == "." || strings.HasPrefix(name, folder+"/") || slices.Contains(within, folder) {
		return
	}
	for _, child := range g.children[folder] {
		inner := path.Join(name, path.Base(child))
		if len(names) > maxNames {
			return
		}
		if names[child] {
			g.addName(names, inner)
		}
		if g.changed[child] && slices.Contains(g.changedLinks, child) {
			g.changedLinks = append(g.changedLinks, inner)
		}
		g.addLinked(names, inner, append(within, folder))
	}
}

func (g *Graph) isFolder(name string) bool {
	_, ok := g.children[name]
	return ok
}

// follow returns where a name leads: to a real path, which need not exist, to a changed
// link or submodule on the way, or to "" if it leaves the tree.
func (g *Graph) follow(name string) string {
	if _, isFile := g.files[name]; isFile && g.links[name] == "" {
		return name
	}
	at := "."
	todo := strings.Split(name, "/")
	for links := 0; len(todo) > 0; {
		next := path.Join(at, todo[0])
		todo = todo[1:]
		target, isLink := g.links[next]
		_, inHead := g.files[next]
		switch {
		case next == "..":
			return ""
		case g.changed[next+"/"]:
			return next + "/"
		case g.changed[next] && (isLink || !inHead && !g.isFolder(next)): // a file that is gone may have been a link
			return next
		case !isLink:
			at = next
			continue
		}
		if links++; links > maxLinks || path.IsAbs(target) {
			return ""
		}
		todo = append(strings.Split(target, "/"), todo...)
	}
	return at
}

// isFile reports whether a name leads to a file of either side.
func (g *Graph) isFile(name string) bool {
	at := g.follow(name)
	_, inHead := g.files[at]
	return inHead || g.changed[at]
}

// withSuffix returns the names of the files that end in a relative path.
func (g *Graph) withSuffix(suffix string) []string {
	found, known := g.suffixes[suffix]
	if !known {
		for _, name := range g.byBase[path.Base(suffix)] {
			if strings.HasSuffix("/"+name, "/"+suffix) && g.isFile(name) {
				found = append(found, name)
			}
		}
		g.suffixes[suffix] = found
	}
	return found
}

// nearest returns the file with a given last element in dir, or in the nearest folder
// above it that has one. It is "" if none does.
func (g *Graph) nearest(dir, base string) string {
	for _, dir := range ancestors(dir) {
		if name := path.Join(dir, base); g.isFile(name) {
			return name
		}
	}
	return ""
}

// ancestors returns dir and the folders above it, up to the root.
func ancestors(dir string) []string {
	all := []string{dir}
	for ; dir != path.Dir(dir); dir = path.Dir(dir) {
		all = append(all, path.Dir(dir))
	}
	return all
}

// text returns the content of a script or a build file, or "" if head has none of that name.
func (g *Graph) text(name string) string {
	text, known := g.texts[name]
	if f, ok := g.files[g.follow(name)]; ok && !known && f.Blob != "" {
		g.read([]tree.File{f}, func(_ tree.File, data []byte) {
			if !slices.Contains(data, 0) {
				text = strings.ReplaceAll(string(data), "\r\n", "\n")
			}
		})
		g.texts[name] = text
	}
	return text
}
