package depend

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"
)

var (
	pythonImport = lazyRegexp(`^(?:from\s+([\w.]+)\s+c?import\b|c?import\s)([^;]*)|import_module\(\s*["']([\w.]+)["']`)
	// statementStart matches what may stand before an import on its line.
	statementStart = lazyRegexp(`^.*[:;]\s*((?:from|import)\s)`)
)

// member parts a package's __init__.py from the one name that is wanted of it. A library
// of kernels imports them all there, and each benchmark depends only on its own.
const member = "\x00"

// A binding is a dotted name that a module imports, and what it calls that.
type binding struct{ module, as string }

// parsePython reads a module. An import counts wherever it stands.
func parsePython(g *Graph, name, text string) *source {
	s := &source{verb: "imports", exports: map[string]*source{}}
	s.addStrings(g, name, text, `"'`)
	dir := path.Dir(name)
	for _, b := range bindings(text) {
		export := cmp.Or(s.exports[b.as], &source{verb: s.verb})
		s.exports[b.as] = export
		rest := strings.TrimLeft(b.module, ".")
		if dots := len(b.module) - len(rest); dots > 0 {
			root := path.Join(dir, strings.Repeat("../", dots-1))
			first, _, _ := strings.Cut(rest, ".")
			export.needs = append(export.needs, path.Join(root, "__init__.py")+member+first)
			for _, file := range moduleFiles(rest) {
				export.needs = append(export.needs, path.Join(root, file))
			}
		} else {
			export.searches = append(export.searches, g.modulePlaces(b.module, s.folders))
		}
	}
	for _, as := range slices.Sorted(maps.Keys(s.exports)) {
		s.needs = append(s.needs, s.exports[as].needs...)
		s.searches = append(s.searches, s.exports[as].searches...)
	}
	if base := path.Base(name); strings.HasPrefix(base, "test_") || strings.HasSuffix(base, "_test.py") {
		for _, dir := range ancestors(dir) {
			s.needs = append(s.needs, path.Join(dir, "conftest.py"))
		}
	}
	return s
}

// part returns what a package's file refers to for the sake of one name. That is all of it,
// unless the name is one that it imports, or one of its modules.
func (g *Graph) part(file, name string) *source {
	s := g.sources[file]
	module := path.Join(path.Dir(file), name)
	switch {
	case name == "" || name == "*":
	case s.exports[name] != nil:
		return s.exports[name]
	case g.isFile(module+".py") || g.isFolder(module):
		return &source{}
	}
	return s
}

// bindings returns what a module imports. In "from a import b", b may be a module too.
func bindings(text string) (all []binding) {
	lines := strings.Split(comment().ReplaceAllString(strings.ReplaceAll(text, "\\\n", " "), ""), "\n")
	for i, line := range lines {
		if !strings.Contains(line, "import") {
			continue
		}
		line = strings.TrimSpace(line)
		for _, statement := range []string{line, statementStart().ReplaceAllString(line, "$1")} {
			m := pythonImport().FindStringSubmatch(statement)
			if m == nil {
				continue
			}
			from := m[1]
			list := m[2] + m[3]
			for next := i + 1; from != "" && strings.Contains(m[2], "(") && !strings.Contains(lines[next-1], ")") && next < len(lines); next++ {
				list += lines[next]
			}
			if from != "" && !strings.HasSuffix(from, ".") {
				from += "."
			}
			for item := range strings.SplitSeq(strings.NewReplacer("(", "", ")", "").Replace(list), ",") {
				words := strings.Fields(item)
				if len(words) == 0 {
					continue
				}
				as, _, dotted := strings.Cut(words[len(words)-1], ".")
				if all = append(all, binding{from + words[0], as}); dotted {
					all = append(all, binding{as, as}) // "import a.b" gives all of a
				}
			}
		}
	}
	return slices.Compact(all)
}

// moduleFiles returns the files that importing a dotted name may run, from a folder of
// the search path.
func moduleFiles(module string) (files []string) {
	for at := ""; module != ""; {
		var part string
		part, module, _ = strings.Cut(module, ".")
		next, _, _ := strings.Cut(module, ".")
		at = path.Join(at, part)
		files = append(files, at+".py", at+".pyx", at+"/__init__.py"+member+next)
	}
	return files
}

// modulePlaces returns the folders from which a module could be imported. One that is itself
// a package is seldom on the search path, unless it is among known: a package's own torch.py is
// not what "import torch" means.
func (g *Graph) modulePlaces(module string, known []string) (places []place) {
	for _, wanted := range moduleFiles(module) {
		suffix, _, _ := strings.Cut(wanted, member)
		for _, file := range g.withSuffix(suffix) {
			root := path.Clean(strings.TrimSuffix(file, suffix))
			isPackage := g.isFile(path.Join(root, "__init__.py"))
			places = append(places, place{root, path.Join(root, wanted), isPackage && !slices.Contains(known, root)})
		}
	}
	return places
}

// importModule reaches a module that a command, which runs in dir, names.
func (w *walk) importModule(module, by, dir string) {
	w.search(w.modulePlaces(module, []string{dir}), dir, by+" imports")
}
