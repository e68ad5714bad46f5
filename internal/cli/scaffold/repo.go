package scaffold

import (
	"context"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"mvdan.cc/sh/v3/syntax"
)

// A repo is the repository's own files: not the ignored, nor the vendored.
type repo struct {
	root  string
	files []string // sorted, from the root, with slashes
	// claimed holds the folders whose build a detector has accounted for.
	claimed []string
}

func openRepo(ctx context.Context, root string) (*repo, error) {
	r := &repo{root: root}
	list := exec.CommandContext(ctx, "git", "ls-files", "-z", "--cached", "--others", "--exclude-standard")
	list.Dir = root
	if out, err := list.Output(); err == nil {
		r.files = strings.Split(string(out), "\x00")
	} else if r.files, err = walk(root); err != nil {
		return nil, err
	}
	var generated []string
	for _, file := range r.files {
		if name := path.Base(file); (name == "CMakeCache.txt" || name == "pyvenv.cfg") && name != file {
			generated = append(generated, path.Dir(file))
		}
	}
	r.files = slices.DeleteFunc(r.files, func(file string) bool {
		return file == "" || !utf8.ValidString(file) || strings.ContainsFunc(file, isUnprintable) ||
			slices.ContainsFunc(strings.Split(file, "/"), isForeign) || withinAny(generated, file)
	})
	slices.Sort(r.files)
	r.files = slices.Compact(r.files)
	return r, ctx.Err()
}

// walk lists the files of a folder that is not under git yet.
func walk(root string) (files []string, err error) {
	const most = 200_000 // it may be a home folder
	err = fs.WalkDir(os.DirFS(root), ".", func(file string, d fs.DirEntry, err error) error {
		switch {
		case file == ".":
			return err
		case len(files) == most:
			return fs.SkipAll
		case d.IsDir() && (err != nil || isForeign(d.Name())):
			return fs.SkipDir
		case d.Type().IsRegular():
			files = append(files, file)
		}
		return nil
	})
	return files, err
}

func isUnprintable(r rune) bool { return !unicode.IsPrint(r) }

func isForeign(name string) bool {
	switch strings.ToLower(name) {
	case "vendor", "third_party", "third-party", "thirdparty", "3rdparty", "external", "extern", "_deps", "node_modules", "testdata":
		return true
	}
	return strings.HasPrefix(name, ".")
}

// read returns the start of a regular file, or "".
func (r *repo) read(file string) string {
	const most = 256 << 10
	name := filepath.Join(r.root, file)
	if info, err := os.Stat(name); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	f, err := os.Open(name)
	if err != nil {
		return ""
	}
	defer f.Close()
	data, _ := io.ReadAll(io.LimitReader(f, most)) // what was read is still a clue
	return strings.ReplaceAll(string(data), "\r\n", "\n")
}

func (r *repo) has(file string) bool {
	_, found := slices.BinarySearch(r.files, file)
	return found
}

// find returns the files in or below dir whose names match any of patterns.
func (r *repo) find(dir string, patterns ...string) []string {
	var found []string
	for _, file := range r.files {
		if within(dir, file) && slices.ContainsFunc(patterns, func(p string) bool {
			ok, _ := path.Match(p, path.Base(file))
			return ok
		}) {
			found = append(found, file)
		}
	}
	return found
}

// nearest returns the closest folder at or above dir that holds one of names.
func (r *repo) nearest(dir string, names ...string) (string, bool) {
	for ; ; dir = path.Dir(dir) {
		if slices.ContainsFunc(names, func(name string) bool { return r.has(path.Join(dir, name)) }) {
			return dir, true
		}
		if dir == "." {
			return dir, false
		}
	}
}

// nameOf returns a name for what is in dir.
func (r *repo) nameOf(dir string) string {
	if dir == "." {
		return filepath.Base(r.root)
	}
	return dir
}

func within(dir, file string) bool {
	return dir == "." || file == dir || strings.HasPrefix(file, dir+"/")
}

func withinAny(dirs []string, file string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return within(dir, file) })
}

// from returns file's path from dir, which it is within.
func from(dir, file string) string {
	if file == dir {
		return "."
	}
	return strings.TrimPrefix(file, dir+"/")
}

func stem(file string) string { return strings.TrimSuffix(path.Base(file), path.Ext(file)) }

// globs puts patterns under dir, whose name is taken literally.
func globs(dir string, patterns ...string) []string {
	dir = compiled(`[\\*?\[\]{}!]`).ReplaceAllString(dir, `\$0`)
	under := make([]string, len(patterns))
	for i, p := range patterns {
		under[i] = path.Join(dir, p)
	}
	return under
}

// shellWord quotes text for sh where it needs it.
func shellWord(text string) string {
	quoted, err := syntax.Quote(text, syntax.LangPOSIX)
	if err != nil {
		return plain(text)
	}
	return quoted
}

var expressions sync.Map

// compiled compiles an expression on its first use, to keep start-up fast.
func compiled(expr string) *regexp.Regexp {
	re, ok := expressions.Load(expr)
	if !ok {
		re, _ = expressions.LoadOrStore(expr, regexp.MustCompile(expr))
	}
	return re.(*regexp.Regexp)
}

func matches(expr, text string) bool { return compiled(expr).MatchString(text) }
