package depend

import (
	"path"
	"slices"
	"strings"

	"github.com/org/magpie-action/internal/tree"
)

// These limits end a trace in which scripts call each other in ever new ways. The kernel
// is then taken to depend on the change.
const (
	maxScripts = 2000
	maxDepth   = 32
)

// A walk is the trace of one kernel.
type walk struct {
	*Graph
	// lead is set once a changed file is reached, and nothing is followed after that.
	lead *Lead
	// seen holds the files that were reached, and the scripts and tools that were traced.
	seen map[string]bool
	// reached lists the files among those, in order, by where their links lead.
	reached []string
	// pending holds the sources that were reached, and whose references are yet to be followed.
	pending []string
	// named holds the folders that commands and build files name, among which are
	// those that compilers and interpreters search.
	named map[string]bool
	// vocabulary holds the words of those, which are the values that a variable may have.
	vocabulary map[string]bool
	// scripts counts the texts that were traced as scripts, and depth those that are under way.
	scripts, depth int
	// cmakeRoots holds the CMakeLists.txt files that commands configure.
	cmakeRoots []string
}

// first reports whether the walk is still going, and has not met key before.
func (w *walk) first(key string) bool {
	if w.lead != nil || w.seen[key] {
		return false
	}
	w.seen[key] = true
	return true
}

// reach records that the kernel depends on a file, or on all in a folder. why says so
// in a clause such as "k/k.c includes".
func (w *walk) reach(wanted, why string) {
	if !w.first(wanted) {
		return
	}
	name, _, _ := strings.Cut(wanted, member)
	at := w.follow(name)
	w.reached = append(w.reached, at)
	switch {
	case w.changed[at] && at != name && at != name+"/":
		w.lead = &Lead{at, why + " by way of " + name}
	case w.changed[at]:
		w.lead = &Lead{at, why}
	case w.isFolder(name):
		for _, child := range w.children[name] {
			w.reach(child, why)
		}
	case parserOf(name) != nil && w.files[at].Blob != "":
		w.pending = append(w.pending, wanted)
	}
}

// use is [walk.reach] for a file that some text names, and that may be a script to run
// in the folder dir.
func (w *walk) use(name, by, dir string) {
	w.reach(name, by+" names")
	ext := path.Ext(name)
	if ext == ".py" {
		w.named[path.Dir(name)] = true // Python searches a script's folder
	}
	if !slices.Contains([]string{"", ".sh", ".bash", ".zsh", ".env"}, ext) || !w.first("run "+name+" in "+dir) {
		return
	}
	text := w.text(name)
	switch firstLine, _, _ := strings.Cut(text, "\n"); {
	case ext == "" && !strings.HasPrefix(firstLine, "#!") && !slices.Contains(scriptNames, path.Base(name)):
	case strings.Contains(firstLine, "python"):
		w.followSource(name, parsePython(w.Graph, name, text))
	default:
		w.shell(text, name, dir, path.Dir(name))
	}
}

// scriptNames holds names that shell scripts have although they lack a first line that says so.
var scriptNames = []string{"build", "bench", "run", "test", "configure"}

// traceSources follows the references of the sources that were reached, and of those that
// they reach.
func (w *walk) traceSources() {
	for len(w.pending) > 0 && w.lead == nil && w.err == nil {
		wave := w.pending
		w.pending = nil
		var unread []tree.File
		for _, wanted := range wave {
			if name, _, _ := strings.Cut(wanted, member); w.sources[name] == nil {
				w.sources[name] = &source{} // it stays empty if the file is too large
				unread = append(unread, tree.File{Path: name, Blob: w.files[w.follow(name)].Blob})
			}
		}
		w.read(unread, func(f tree.File, data []byte) { w.sources[f.Path] = parserOf(f.Path)(w.Graph, f.Path, string(data)) })
		for _, wanted := range wave {
			name, only, _ := strings.Cut(wanted, member)
			w.followSource(name, w.part(name, only))
			// Some languages look beside the link, and some beside its target.
			w.reach(w.follow(name)+wanted[len(name):], name+" leads to")
		}
	}
}

func (w *walk) followSource(name string, s *source) {
	why := name + " " + s.verb
	for _, file := range s.needs {
		w.reach(file, why)
	}
	for _, places := range s.searches {
		w.search(places, path.Dir(name), why)
	}
	for _, file := range s.names {
		w.use(file, name, ".")
	}
}

// search reaches the files of a reference that several folders can satisfy. It takes
// those in the folders that commands name, and those nearest to the folder from,
// unless they are no nearer than any other.
func (w *walk) search(places []place, from, why string) {
	places = slices.DeleteFunc(slices.Clone(places), func(p place) bool { return p.unlikely && !w.named[p.root] })
	nearest := 0
	anyNamed := false
	for _, p := range places {
		nearest = max(nearest, sharedDepth(p.root, from))
		anyNamed = anyNamed || w.named[p.root]
	}
	for _, p := range places {
		if w.named[p.root] || sharedDepth(p.root, from) == nearest && (nearest > 0 || !anyNamed) {
			w.reach(p.file, why)
		}
	}
}

// sharedDepth returns how many leading folders two folders have in common.
func sharedDepth(a, b string) (depth int) {
	for a != "" && b != "" && a != "." {
		var firstA, firstB string
		firstA, a, _ = strings.Cut(a, "/")
		if firstB, b, _ = strings.Cut(b, "/"); firstA != firstB {
			break
		}
		depth++
	}
	return depth
}
