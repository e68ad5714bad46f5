package git

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/org/magpie-action/internal/glob"
	"github.com/org/magpie-action/internal/tree"
)

// A module is the part of a tree that one repository holds: the top one, or a
// submodule.
type module struct {
	path, tree string
	files      []tree.File
	attributes []string // the blobs of its .gitattributes files
	// idle is the result of [Repo.idleModules], once that is known.
	idle map[string]bool
}

type lister struct {
	repo    *Repo
	exclude []string
	// enters reports whether the submodule at a path is to be listed.
	enters  func(path string) bool
	seen    budget
	modules []*module
	// unopened holds the submodules that were not entered, each with a slash after its path.
	unopened []tree.File
}

// list walks the module whose tree has the given id, and which is at dir.
func (r *Repo) list(ctx context.Context, id, dir string, enters func(path string) bool) (*lister, error) {
	top := &module{path: dir, tree: id}
	l := &lister{repo: r, enters: enters, modules: []*module{top}}
	l.exclude, _ = r.settings()
	return l, l.walk(ctx, top, id, dir)
}

// files returns the files of all the modules, sorted by path.
func (l *lister) files(ctx context.Context) ([]tree.File, error) {
	files := l.unopened
	for _, m := range l.modules {
		files = append(files, m.files...)
	}
	slices.SortFunc(files, func(a, b tree.File) int { return strings.Compare(a.Path, b.Path) })
	return files, l.repo.relink(ctx, files)
}

// Files lists a tree as a full checkout would hold it, less what
// [Repo.Exclude] leaves out. It may download submodules and LFS files.
func (r *Repo) Files(ctx context.Context, id string) ([]tree.File, error) {
	l, err := r.list(ctx, id, "", func(string) bool { return true })
	if err != nil {
		return nil, err
	}
	if err := r.prefetch(ctx, id, blobsOf(l.modules[0].files)); err != nil {
		return nil, err
	}
	for _, m := range l.modules {
		if err := r.checkOut(ctx, m); err != nil {
			return nil, err
		}
	}
	return l.files(ctx)
}

// checkOut makes the module's files describe what a checkout would write.
func (r *Repo) checkOut(ctx context.Context, m *module) error {
	c, err := r.readAttributes(ctx, m)
	if err != nil {
		return err
	}
	if err := r.refuseFilters(ctx, m, c); err != nil {
		return err
	}
	if err := r.convert(ctx, m, c); err != nil {
		return err
	}
	if err := r.measure(ctx, m.files); err != nil {
		return err
	}
	return r.replacePointers(ctx, m, c)
}

func (l *lister) walk(ctx context.Context, m *module, id, dir string) error {
	entries, err := l.repo.folder(ctx, id, dir)
	if err != nil {
		return err
	}
	if err := l.seen.spend(dir, entries); err != nil {
		return err
	}
	for _, e := range entries {
		path := join(dir, e.name)
		switch {
		case e.isFile():
			if e.name == ".gitattributes" {
				m.attributes = append(m.attributes, e.id)
			}
			if !glob.Path(l.exclude, path) {
				m.files = append(m.files, tree.File{Path: path, Mode: e.mode, Blob: e.id})
			}
		case excludesAll(l.exclude, path):
		case e.mode == folderMode:
			err = l.walk(ctx, m, e.id, path)
		case !l.enters(path):
			l.unopened = append(l.unopened, tree.File{Path: path + "/"})
		default:
			err = l.submodule(ctx, m, path, e.id)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// submodule lists the commit of m's submodule at path, unless a checkout would not.
func (l *lister) submodule(ctx context.Context, m *module, path, sha string) (err error) {
	if l.repo.idleModules(ctx, m)[path] {
		return ctx.Err()
	}
	sub := &module{path: path}
	l.modules = append(l.modules, sub)
	if sub.tree, err = l.repo.submodule(ctx, path, sha); err != nil {
		return err
	}
	return l.walk(ctx, sub, sub.tree, path)
}

// excludesAll reports whether the patterns leave out dir, and no negated one
// can bring back a file within it.
func excludesAll(patterns []string, dir string) bool {
	return glob.Path(patterns, dir) && !slices.ContainsFunc(patterns, func(p string) bool {
		p, negated := strings.CutPrefix(p, "!")
		p = strings.Trim(strings.TrimPrefix(p, "./"), "/")
		if i := strings.IndexAny(p, `*?[{\`); i >= 0 {
			p = p[:i]
		}
		return negated && (strings.HasPrefix(p, dir+"/") || strings.HasPrefix(dir, p))
	})
}

func blobsOf(files []tree.File) []string {
	blobs := make([]string, len(files))
	for i, f := range files {
		blobs[i] = f.Blob
	}
	return blobs
}

// measure fills in the size of each file.
func (r *Repo) measure(ctx context.Context, files []tree.File) error {
	if len(files) == 0 {
		return nil
	}
	out, err := r.everywhere().feed(ctx, strings.Join(blobsOf(files), "\n")+"\n", "cat-file", "--batch-check", "--buffer")
	if err != nil {
		return err
	}
	for i := range files {
		var line string
		line, out, _ = strings.Cut(out, "\n")
		obj, err := parseHeader(line)
		if err == nil && obj.kind != "blob" {
			err = fmt.Errorf("it names a %s", obj.kind)
		}
		if err != nil {
			return fmt.Errorf("reading %q: %w", files[i].Path, err)
		}
		files[i].Size = obj.size
	}
	return nil
}

// Read streams the content of files that [Repo.Files] listed. It has a git
// process of its own, so each may be slow and may call other methods.
func (r *Repo) Read(ctx context.Context, files []tree.File, each func(tree.File, io.Reader) error) error {
	large := r.lfsPaths()
	var request strings.Builder
	for _, f := range files {
		if !isID(f.Blob) {
			return fmt.Errorf("reading %q: %q is not the id of a blob", f.Path, f.Blob)
		}
		if large[f.Blob] == "" {
			request.WriteString(f.Blob + "\n")
		}
	}
	b, err := startBatch(ctx, r.everywhere(), "--buffer")
	if err != nil {
		return err
	}
	defer b.stop()
	go func() {
		// If git ends early, reading its reply fails too and says why.
		_, _ = io.WriteString(b.in, request.String())
		_ = b.in.Close()
	}()
	for _, f := range files {
		if err := ctx.Err(); err != nil {
			return err
		}
		use := func(content io.Reader) error { return each(f, content) }
		if path := large[f.Blob]; path != "" {
			err = withFile(path, use)
		} else {
			err = r.next(ctx, b, f.Path, use)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// next passes the next blob of b to use.
func (r *Repo) next(ctx context.Context, b *batch, path string, use func(io.Reader) error) error {
	obj, err := b.header()
	if err == nil {
		content := &io.LimitedReader{R: b.out, N: obj.size}
		if err := use(content); err != nil {
			return err
		}
		// Skipping to the final newline also finds a blob that was cut short.
		_, err = io.CopyN(io.Discard, b.out, content.N+1)
	}
	if err != nil {
		b.stop()
		return fmt.Errorf("reading %q: %w", path, r.git.failure(ctx, "cat-file", b.stderr.String(), err))
	}
	return nil
}
