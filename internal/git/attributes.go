package git

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/org/magpie-action/internal/tree"
	"github.com/org/magpie-action/internal/usage"
)

// This file gives files the content that .gitattributes asks of a checkout. The
// user's own settings, such as core.autocrlf, have no say, so that a tree holds the
// same files on every machine.

// attributes holds those of a file's attributes that make its checkout differ from
// its blob. Each is empty unless it does.
type attributes struct {
	filter, encoding string
	// crlf is the text attribute of a file that has eol=crlf.
	crlf  string
	ident bool
}

// converted reports whether git itself rewrites the file.
func (a attributes) converted() bool {
	return a.filter != "lfs" && (a.crlf != "" || a.ident || a.encoding != "")
}

// converting matches a .gitattributes that may give some file [attributes].
var converting = regexp.MustCompile(`filter=|eol=crlf|working-tree-encoding=|\sident\b`)

// A checkout is an empty repository whose index holds a module's tree. Git before
// 2.40 reads attributes from an index, but not from a tree.
type checkout struct {
	git runner
	// of holds the attributes of the module's files that have any, by path.
	of map[string]attributes
}

// readAttributes finds the attributes of the module's files. It starts no process
// for a module that has none.
func (r *Repo) readAttributes(ctx context.Context, m *module) (*checkout, error) {
	c := &checkout{of: map[string]attributes{}}
	converts := false
	for _, id := range m.attributes {
		// In a partial clone this also downloads the file.
		obj, err := r.objects.get(ctx, id, maxObject)
		if err != nil {
			return nil, fmt.Errorf("reading .gitattributes: %w", err)
		}
		converts = converts || converting.Match(obj.data)
	}
	if !converts {
		return c, nil
	}
	git, err := r.scratch(ctx, m.tree)
	if err != nil {
		return nil, err
	}
	c.git = git.withIndex(git.dir).
		with(alternates(append(r.objects.added(), r.dirs.common)...), "GIT_ATTR_NOSYSTEM=1").
		set("core.attributesFile="+os.DevNull, "core.autocrlf=false", "core.eol=lf")
	if _, err := c.git.run(ctx, "read-tree", "--no-recurse-submodules", m.tree); err != nil {
		return nil, err
	}
	files := slices.DeleteFunc(slices.Clone(m.files), func(f tree.File) bool { return f.Mode == tree.Symlink })
	out, err := c.git.feed(ctx, m.names(files), "check-attr", "--cached", "--stdin", "-z", "--all")
	if err != nil {
		return nil, err
	}
	// Each attribute has three fields: the file's path, its own name and its value.
	values := map[string]map[string]string{}
	for record := range slices.Chunk(records(out), 3) {
		if path := join(m.path, record[0]); len(record) == 3 && record[2] != "unspecified" {
			if values[path] == nil {
				values[path] = map[string]string{}
			}
			values[path][record[1]] = record[2]
		}
	}
	for path, given := range values {
		if a := parseAttributes(given); a != (attributes{}) {
			c.of[path] = a
		}
	}
	return c, nil
}

// parseAttributes reads what git check-attr says of one file.
func parseAttributes(given map[string]string) attributes {
	named := func(name string) string {
		if value := given[name]; value != "set" && value != "unset" {
			return value
		}
		return ""
	}
	a := attributes{filter: named("filter"), encoding: named("working-tree-encoding"), ident: given["ident"] == "set"}
	if text := cmp.Or(given["text"], given["crlf"], "set"); given["eol"] == "crlf" && text != "unset" {
		a.crlf = text
	}
	return a
}

// names lists files of the module as its own repository knows them, each ended by a NUL.
func (m *module) names(files []tree.File) string {
	var names strings.Builder
	for _, f := range files {
		names.WriteString(strings.TrimPrefix(f.Path, join(m.path, "")) + "\x00")
	}
	return names.String()
}

// refuseFilters returns an error for the first file that a checkout on this machine
// would pass through a smudge filter. Such a program is the user's own, and may not
// be run on what a pull request supplies. Like git, it passes over a filter that
// nobody has set up.
func (r *Repo) refuseFilters(ctx context.Context, m *module, c *checkout) error {
	harmless := map[string]bool{"": true, "lfs": true}
	for _, f := range m.files {
		filter := c.of[f.Path].filter
		if harmless[filter] {
			continue
		}
		out, err := r.git.run(ctx, "config", "--null", "--get-regexp", `^filter\.`+regexp.QuoteMeta(filter)+`\.(smudge|process)$`)
		if err != nil && !answeredNo(err) {
			return err
		}
		for _, setting := range records(out) {
			if _, command, _ := strings.Cut(setting, "\n"); command != "" && command != "cat" {
				return usage.Errorf("%q is checked out through the filter %q, which Magpie does not run: drop the filter from .gitattributes, %s",
					f.Path, filter, orExclude)
			}
		}
		harmless[filter] = true
	}
	return nil
}

// convert points each file that git rewrites at a blob of what git writes.
func (r *Repo) convert(ctx context.Context, m *module, c *checkout) error {
	var files []tree.File
	var at []int
	for i, f := range m.files {
		if c.of[f.Path].converted() {
			files = append(files, f)
			at = append(at, i)
		}
	}
	if len(files) == 0 {
		return nil
	}
	dir, err := r.tempDir()
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	git := c.git.in(dir).with("GIT_DIR="+c.git.dir, "GIT_WORK_TREE="+dir).set("core.looseCompression=1", "core.fsync=none")
	out, err := git.feed(ctx, m.names(files), "checkout-index", "--temp", "--stdin", "-z")
	if err != nil {
		return err
	}
	var written strings.Builder
	for _, record := range records(out) {
		name, _, _ := strings.Cut(record, "\t")
		written.WriteString(name + "\n")
	}
	if out, err = git.feed(ctx, written.String(), "hash-object", "-w", "--no-filters", "--stdin-paths"); err != nil {
		return err
	}
	blobs := strings.Fields(out)
	if len(blobs) != len(files) {
		return fmt.Errorf("git checked out %d of the %d files that .gitattributes converts", len(blobs), len(files))
	}
	for i, blob := range blobs {
		m.files[at[i]].Blob = blob
	}
	r.objects.add(c.git.dir)
	return nil
}
