package depend

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

const cargoManifest = "Cargo.toml"

var (
	rustModule = lazyRegexp(`\bmod\s+(?:r#)?(\w+)\s*([;{])`)
	crateName  = lazyRegexp(`(?ms)^\[package\].*?^name\s*=\s*"([^"]+)"`)
	// dependency matches where a manifest may name another crate: a key, a table or a rename.
	dependency = lazyRegexp(`^([\w-]+)|dependencies\.([\w-]+)|package\s*=\s*"([\w-]+)"`)
)

func submatch(re *regexp.Regexp, text string) string {
	if m := re.FindStringSubmatch(text); m != nil {
		return m[1]
	}
	return ""
}

// parseRust reads a Rust file, which needs its modules and its crate. The strings take in
// #[path] and include!.
func parseRust(g *Graph, name, text string) *source {
	dir := path.Dir(name)
	s := &source{verb: "needs", needs: []string{g.nearest(dir, cargoManifest)}}
	// The root of a crate has its modules beside it, and any other file has them in a
	// folder of its name. A module that is written in place adds a folder.
	folders := []string{dir, strings.TrimSuffix(name, ".rs")}
	for _, m := range rustModule().FindAllStringSubmatch(text, -1) {
		for _, folder := range folders {
			if inner := path.Join(folder, m[1]); m[2] == ";" {
				s.needs = append(s.needs, inner+".rs", inner+"/mod.rs")
			} else if g.isFolder(inner) && !slices.Contains(folders, inner) {
				folders = append(folders, inner)
			}
		}
	}
	s.addStrings(g, name, strings.ReplaceAll(text, "#[", "["), `"`)
	return s
}

// parseManifest reads a Cargo.toml, which needs its library and the crates of the tree that it
// depends on. The members of its workspace, and its other programs, are not needed.
func parseManifest(g *Graph, name, text string) *source {
	dir := path.Dir(name)
	s := &source{verb: "needs", needs: []string{path.Join(dir, "src/lib.rs"), path.Join(dir, "build.rs")}}
	if lock := g.nearest(dir, "Cargo.lock"); lock != "" {
		s.needs = append(s.needs, lock)
	}
	for _, above := range ancestors(dir) {
		s.needs = append(s.needs, path.Join(above, ".cargo/config.toml"), path.Join(above, "rust-toolchain.toml"))
		if manifest := path.Join(above, cargoManifest); strings.Contains(g.text(manifest), "[workspace") {
			s.needs = append(s.needs, manifest)
		}
	}
	table := ""
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); strings.HasPrefix(line, "[") {
			table = line
		}
		switch {
		case table == "[lib]" || table == "[package]":
			s.addStrings(g, name, line, `"`)
		case strings.Contains(table, "dependencies") && !strings.HasPrefix(table, "[workspace"):
			for _, m := range dependency().FindAllStringSubmatch(line, -1) {
				if crate, ok := g.crates()[m[1]+m[2]+m[3]]; ok {
					s.needs = append(s.needs, path.Join(crate, cargoManifest))
				}
			}
		}
	}
	return s
}

func (g *Graph) crates() map[string]string {
	return g.packagesBy(cargoManifest, func(text string) string { return submatch(crateName(), text) })
}

// runCargo traces a call of cargo: its crate, and the program that it names or else all of them.
func (w *walk) runCargo(s *scope, args []string) {
	var dirs []string
	for _, dir := range s.current {
		dirs = append(dirs, path.Dir(w.nearest(dir, cargoManifest)))
	}
	if manifest, _ := option(args, "", "--manifest-path"); manifest != "" {
		dirs = w.foldersAt(s, path.Dir(manifest))
	}
	if crate, _ := option(args, "-p", "--package"); w.crates()[crate] != "" {
		dirs = []string{w.crates()[crate]}
	}
	for _, dir := range dirs {
		w.reach(path.Join(dir, cargoManifest), s.by+" reads")
		programs := []string{"src/main.rs", "benches/*.rs"}
		for _, kind := range [][2]string{{"--bench", "benches/"}, {"--bin", "src/bin/"}, {"--example", "examples/"}, {"--test", "tests/"}} {
			if name, _ := option(args, "", kind[0]); name != "" {
				programs = []string{"src/main.rs", kind[1] + name + ".rs", kind[1] + name + "/main.rs"}
			}
		}
		for _, program := range programs {
			for _, file := range w.matching(path.Join(dir, program)) {
				w.reach(file, s.by+" builds")
			}
		}
	}
}
