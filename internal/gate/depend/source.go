package depend

import (
	"path"
	"slices"
	"strings"
)

// A source is what one source file refers to.
type source struct {
	// verb is its language's word for that, as in "includes".
	verb string
	// needs holds files, which need not exist. See also [member].
	needs []string
	// searches holds, for each reference that a search path resolves, the places that have it.
	searches [][]place
	// names holds the files that its strings name, and folders the folders.
	names, folders []string
	// exports is set for a Python package. It holds what each name that the package
	// imports for its users refers to.
	exports map[string]*source
}

// A place is a folder that could be on a search path, and the file that would be found there.
type place struct {
	root, file string
	// unlikely means that it counts only if a command names the folder, or a script in it.
	unlikely bool
}

// A parser finds the references in the text of the file with a name.
type parser func(g *Graph, name, text string) *source

// parserOf returns the parser for a file, or nil if it is no source.
func parserOf(name string) parser {
	switch strings.ToLower(path.Ext(name)) {
	case ".c", ".cc", ".cpp", ".cxx", ".c++", ".cu", ".hip", ".cl", ".m", ".mm", ".metal", ".s", ".ispc",
		".h", ".hh", ".hpp", ".hxx", ".h++", ".cuh", ".inc", ".inl", ".ipp", ".tpp", ".tcc", ".def", ".in":
		return parseC
	case ".py", ".pyx":
		return parsePython
	case ".go":
		return parseGo
	case ".rs":
		return parseRust
	}
	if path.Base(name) == cargoManifest {
		return parseManifest
	}
	return nil
}

var include = lazyRegexp(`[#.]\s*(?:include(?:_next)?|import|embed|incbin)\s*([<"])([^>"]+)`)

// parseC reads C, C++, CUDA, HIP and assembly. Both branches of a conditional count.
func parseC(g *Graph, name, text string) *source {
	s := &source{verb: "includes"}
	s.addIncludes(g, name, text)
	s.addStrings(g, name, text, `"`)
	// A header's functions are mostly in the source of the same name, whatever links it.
	if ext := path.Ext(name); strings.HasPrefix(ext, ".h") || ext == ".cuh" {
		for _, other := range []string{".c", ".cc", ".cpp", ".cu", ".hip"} {
			s.needs = append(s.needs, strings.TrimSuffix(name, ext)+other)
		}
	}
	return s
}

func (s *source) addIncludes(g *Graph, name, text string) {
	for line := range strings.Lines(text) {
		if line = strings.TrimLeft(line, " \t/"); line == "" || line[0] != '#' && line[0] != '.' {
			continue
		}
		m := include().FindStringSubmatch(line)
		if m == nil {
			continue
		}
		if beside := path.Join(path.Dir(name), m[2]); m[1] == `"` && g.isFile(beside) {
			s.needs = append(s.needs, beside)
			continue
		}
		suffix := path.Clean("/" + m[2])[1:]
		var places []place
		// A header may be made from a template of its name.
		for _, suffix := range []string{suffix, suffix + ".in"} {
			for _, file := range g.withSuffix(suffix) {
				places = append(places, place{root: path.Clean(strings.TrimSuffix(file, suffix)), file: file})
			}
		}
		s.searches = append(s.searches, places)
	}
}

// addStrings adds the files and folders that the text names within any of quotes. A
// name may start at the source's folder, above it, or at a folder that an earlier
// string names.
func (s *source) addStrings(g *Graph, name, text, quotes string) {
	const longest = 256
	above := ancestors(path.Dir(name))
	for line := range strings.Lines(text) {
		if trimmed := strings.TrimLeft(line, " \t"); strings.HasPrefix(trimmed, "//") || strings.HasPrefix(trimmed, "#") && !strings.Contains(line, "define") {
			continue
		}
		for {
			start := strings.IndexAny(line, quotes)
			if start < 0 {
				break
			}
			var literal string
			literal, line, _ = strings.Cut(line[start+1:], line[start:start+1])
			// In a formatted string, the path follows the last field.
			literal = strings.TrimPrefix(literal[strings.LastIndex(literal, "}")+1:], "/")
			if literal != "" && len(literal) <= longest {
				s.addString(g, literal, above)
			}
		}
	}
}

func (s *source) addString(g *Graph, literal string, above []string) {
	isGlob := strings.HasPrefix(path.Base(literal), "*.") && !strings.ContainsAny(literal, " \t")
	if !isGlob && g.byBase[path.Base(literal)] == nil {
		return
	}
	for _, dir := range slices.Concat(above, s.folders) {
		switch name := path.Join(dir, literal); {
		case isGlob:
			s.names = append(s.names, g.matching(name)...)
		case g.isFile(name):
			s.names = append(s.names, name)
		case g.isFolder(name) && !slices.Contains(s.folders, name):
			s.folders = append(s.folders, name)
		}
	}
}

// packagesBy returns the folders of the tree's packages by name. manifest is the file that
// makes a folder a package, and nameOf reads the name from its text.
func (g *Graph) packagesBy(manifest string, nameOf func(text string) string) map[string]string {
	if g.packages[manifest] == nil {
		g.packages[manifest] = map[string]string{}
		for _, file := range g.withSuffix(manifest) {
			if name := nameOf(g.text(file)); name != "" {
				g.packages[manifest][name] = path.Dir(file)
			}
		}
	}
	return g.packages[manifest]
}
