package depend

import (
	goparser "go/parser"
	"go/token"
	"path"
	"slices"
	"strings"
)

var (
	modulePath = lazyRegexp(`(?m)^module\s+"?([^\s"]+)`)
	goEmbed    = lazyRegexp(`//go:embed +(.*)`)
)

// parseGo reads a Go file, which needs the rest of its package and the packages of
// the tree that it imports.
func parseGo(g *Graph, name, text string) *source {
	dir := path.Dir(name)
	s := &source{verb: "needs", needs: g.goFiles(dir, strings.HasSuffix(name, "_test.go"))}
	if mod := g.nearest(dir, "go.mod"); mod != "" {
		s.needs = append(s.needs, mod, path.Join(path.Dir(mod), "go.sum"), g.nearest(dir, "go.work"))
	}
	// A file with a syntax error still gives the imports before it.
	file, _ := goparser.ParseFile(token.NewFileSet(), name, text, goparser.ImportsOnly)
	for _, spec := range file.Imports {
		imported := strings.Trim(spec.Path.Value, "\"`")
		if imported == "C" {
			s.addIncludes(g, name, text)
		}
		s.needs = append(s.needs, g.goFiles(g.goFolder(imported, dir), false)...)
	}
	for _, m := range goEmbed().FindAllStringSubmatch(text, -1) {
		for pattern := range strings.FieldsSeq(m[1]) {
			s.needs = append(s.needs, g.within(path.Join(dir, strings.TrimPrefix(strings.Trim(pattern, `"`), "all:")))...)
		}
	}
	s.addStrings(g, name, text, `"`)
	return s
}

// goFolder returns the folder of the package that a file in the folder from imports, or ""
// if the tree does not have it.
func (g *Graph) goFolder(imported, from string) string {
	modules := g.packagesBy("go.mod", func(text string) string { return submatch(modulePath(), text) })
	for _, module := range ancestors(imported) {
		if dir, ok := modules[module]; ok {
			return path.Join(dir, strings.TrimPrefix(imported, module))
		}
	}
	if vendored := path.Join(path.Dir(g.nearest(from, "go.mod")), "vendor", imported); g.isFolder(vendored) {
		return vendored
	}
	return ""
}

// goFiles returns the files that make the package in a folder, with its tests or without.
func (g *Graph) goFiles(dir string, tests bool) []string {
	return slices.DeleteFunc(slices.Clone(g.children[dir]), func(name string) bool {
		built := slices.Contains([]string{".go", ".s", ".S", ".c", ".h", ".cc", ".cpp", ".syso", ".pgo"}, path.Ext(name))
		return !built || g.isFolder(name) || !tests && strings.HasSuffix(name, "_test.go")
	})
}

// runGo traces a call of go, which builds the packages that it is given or else the one in its folder.
func (w *walk) runGo(s *scope, args []string) {
	dirs := s.current
	dir, args := option(args, "-C", "")
	if dir != "" {
		dirs = w.foldersAt(s, dir)
	}
	if len(args) == 0 || !slices.Contains([]string{"build", "test", "run", "install", "generate"}, args[0]) {
		return
	}
	var folders []string
	for i, arg := range args[1:] {
		pkg, below := strings.CutSuffix(arg, "/...")
		named := []string{w.goFolder(pkg, dirs[0])}
		// A flag's pattern, as in -bench ., is no package.
		if strings.HasPrefix(pkg, ".") && !slices.Contains([]string{"-bench", "-run", "-o"}, args[i]) {
			named = w.namesFor(s, pkg, dirs)
		}
		for named = slices.DeleteFunc(named, func(name string) bool { return !w.isFolder(name) }); len(named) > 0; named = named[1:] {
			folders = append(folders, named[0])
			if below {
				named = append(named, slices.DeleteFunc(slices.Clone(w.children[named[0]]), func(name string) bool { return !w.isFolder(name) })...)
			}
		}
	}
	if folders == nil && !slices.ContainsFunc(args, func(arg string) bool { return strings.HasSuffix(arg, ".go") }) {
		folders = dirs
	}
	for _, folder := range folders {
		for _, file := range w.goFiles(folder, args[0] == "test") {
			w.reach(file, s.by+" builds")
		}
	}
}
