// Package named finds the files outside a side's folder, and the variables, that
// its commands may read.
//
// Only the folder itself can be watched. But a command reaches anything else by a
// name, which stands in the command or in a file that it read. So [Files] follows
// the names in those texts, and [Find] looks for a variable's among them. Both
// err on the side of too many.
package named

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/org/magpie-action/internal/environ"
)

// Commands describes some commands that have run.
type Commands struct {
	// Texts holds their lines, and the values of the variables that were set for them.
	Texts []string
	Env   environ.Env
	// Read lists the files of the tree that they opened, and Links its symbolic links.
	Read, Links []string
	// Wrote lists the files that they wrote, such as a compiler's lists of headers.
	Wrote []string
	// Build means that they may call a compiler without naming it.
	Build bool
	// Skip lists the folders whose files are not wanted.
	Skip []string
}

// A Route says how a file was found. A later one is more direct.
type Route int

// The routes.
const (
	Listed   Route = iota + 1 // in a file that the commands wrote
	Searched                  // by a short name, in a folder that is named or searched by default
	Spelled                   // by its full path
)

// Found is what some commands name.
type Found struct {
	// Files holds regular files, by their absolute paths.
	Files map[string]Route
	// Folders lists those that are named or searched.
	Folders []string
	// Absent lists paths at which a new file would be read.
	Absent []string
}

// tools are the programs that a build tool may call by default.
var tools = []string{
	"cc", "c++", "gcc", "g++", "clang", "clang++", "gfortran", "as", "ld",
	"nvcc", "ptxas", "hipcc", "amdclang++", "go", "rustc", "python3", "cmake",
}

// Files returns what the commands name, directly or through other files.
func Files(c Commands) Found {
	s := &search{
		Commands: c, found: Found{Files: map[string]Route{}},
		seen: map[string]Route{}, names: map[string][]name{}, wanted: map[name]bool{}, entries: map[string][]string{}, searched: map[string]bool{},
	}
	s.Skip = append([]string{"/proc", "/sys", "/dev", "/run"}, c.Skip...)
	for _, text := range c.Texts {
		s.scanWords(text, 0)
	}
	for _, path := range c.Read {
		s.scanFile(path, 0, false)
	}
	for _, link := range c.Links {
		s.addLink(link)
	}
	for _, dir := range filepath.SplitList(c.Env["PATH"]) {
		s.addFolder(dir)
	}
	if c.Build {
		s.addDefaults()
	}
	s.joinSuffixes()
	for _, path := range c.Wrote {
		s.scanWritten(path)
	}
	s.noteShadows()
	return s.found
}

type search struct {
	Commands
	found Found
	seen  map[string]Route // the absolute paths that have been looked up
	// names holds the short names by their first part, and entries the folders by
	// the names of their entries. Each new one of either is tried with the other.
	names    map[string][]name
	entries  map[string][]string
	wanted   map[name]bool // holds each of names, and is true for code that some folder has
	searched map[string]bool
	suffixes []string
}

// A name is a path from some folder.
type name struct {
	path  string
	depth int  // how many files outside the tree lead to it
	code  bool // it is that of a header, a library or a tool
}

// maxDepth bounds the chain of scripts outside the tree that is followed, as from
// a compiler's wrapper to its settings. Headers are followed to the end.
const maxDepth = 2

func (s *search) addDefaults() {
	for _, tool := range tools {
		s.addName(name{path: tool, code: true})
	}
	for _, value := range s.Env.ForTools() {
		s.scanWords(value, 0)
	}
	s.addPrefix("/usr/local")
	s.addPrefix("/usr")
}

// addPath takes in an absolute path.
func (s *search) addPath(path string, route Route, depth int) {
	path = filepath.Clean(path)
	if s.seen[path] >= route || s.skips(path) {
		return
	}
	s.seen[path] = route
	switch info, err := os.Stat(path); {
	case err == nil && info.IsDir():
		s.addPrefix(path)
	case err == nil && info.Mode().IsRegular():
		s.addFile(name{path: path, depth: depth}, route)
	case strings.Contains(path, "*") && route == Spelled && depth == 0 && !strings.HasPrefix(path, "/*"):
		matches, _ := filepath.Glob(path)
		for _, match := range matches {
			s.addPath(match, route, depth)
		}
	case err != nil && route == Spelled && depth == 0 && filepath.Dir(path) != "/":
		s.found.Absent = append(s.found.Absent, path)
	}
}

// addLink takes all that a link leads to for a part of the tree.
func (s *search) addLink(link string) {
	const most = 20_000 // files; past them it is a data set, which a build takes by name if at all
	target, err := filepath.EvalSymlinks(link)
	if err != nil || s.skips(target) {
		return
	}
	s.addPath(target, Spelled, 0)
	left := most
	_ = filepath.WalkDir(target, func(path string, e fs.DirEntry, err error) error {
		if left--; left < 0 {
			return fs.SkipAll
		}
		if err == nil && e.Type().IsRegular() && !s.skips(path) {
			s.addFile(name{path: path}, Listed)
		}
		return nil
	})
}

func (s *search) skips(path string) bool {
	return path == "/" || slices.ContainsFunc(s.Skip, func(dir string) bool { return path == dir || strings.HasPrefix(path, dir+"/") })
}

// addPrefix adds a folder, with those below it in which a library is installed.
func (s *search) addPrefix(dir string) {
	s.addFolder(dir)
	for _, below := range []string{"bin", "include", "lib", "lib64", "share/pkgconfig"} {
		s.addFolder(filepath.Join(dir, below))
	}
}

func (s *search) addFolder(dir string) {
	if s.searched[dir] || !filepath.IsAbs(dir) || s.skips(dir) {
		return
	}
	s.searched[dir] = true
	f, err := os.OpenFile(dir, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return
	}
	entries, _ := f.Readdirnames(0)
	_ = f.Close()
	s.found.Folders = append(s.found.Folders, dir)
	for _, entry := range entries {
		s.entries[entry] = append(s.entries[entry], dir)
		if entry == "pkgconfig" || strings.HasSuffix(entry, "-linux-gnu") {
			s.addFolder(filepath.Join(dir, entry))
		}
		for _, n := range s.names[entry] {
			s.try(dir, n)
		}
	}
}

func (s *search) addName(n name) {
	if _, known := s.wanted[n]; known {
		return
	}
	s.wanted[n] = false
	first, _, _ := strings.Cut(n.path, "/")
	s.names[first] = append(s.names[first], n)
	for _, dir := range s.entries[first] {
		s.try(dir, n)
	}
}

func (s *search) try(dir string, n name) {
	path := filepath.Join(dir, n.path)
	if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && !s.skips(path) {
		s.wanted[n] = s.wanted[n] || n.code
		s.addFile(name{path, n.depth, n.code}, Searched)
	}
}

// addFile adds a file by its full path, and follows the names in it.
func (s *search) addFile(file name, route Route) {
	before := s.found.Files[file.path]
	s.found.Files[file.path] = max(before, route)
	if before <= Listed && route > Listed {
		s.scanFile(file.path, min(file.depth+1, maxDepth+1), file.code)
	}
}

// noteShadows adds the places where a new header, library or tool could hide one
// that the tree asks for.
func (s *search) noteShadows() {
	for n, found := range s.wanted {
		if !found || n.depth > 0 {
			continue
		}
		for _, dir := range s.found.Folders {
			if path := filepath.Join(dir, n.path); s.found.Files[path] == 0 {
				s.found.Absent = append(s.found.Absent, path)
			}
		}
	}
}

// maxText bounds the files in which names are looked for.
const maxText = 16 << 20

// readText returns "" for a file that is not text.
func readText(path string) string {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() > maxText || isBinary(path) {
		return ""
	}
	data, _ := os.ReadFile(path)
	return string(data)
}

func isBinary(path string) bool {
	f, err := os.Open(path)
	if err != nil {
		return false
	}
	defer f.Close()
	start := make([]byte, 512)
	n, _ := f.Read(start)
	return bytes.IndexByte(start[:n], 0) >= 0
}
