package git

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/org/magpie-action/internal/usage"
)

// nobody signs the commits that are made up here, at a fixed time so that the
// same files give the same id.
const nobody = "magpie <> 0 +0000"

// WorkingTree records the working tree as a commit of all of it would, and
// returns the id of the tree: tracked files as they are on disk, and untracked
// ones that are not ignored, within submodules too. Files that a sparse
// checkout leaves out are kept. With no change, the id is that of HEAD's tree.
func (r *Repo) WorkingTree(ctx context.Context) (treeID string, err error) {
	if r.Bare {
		return "", usage.Errorf("%s has no working tree: name a commit with --head", r.Root)
	}
	s, err := r.snapshot(ctx, r.dirs)
	if err != nil {
		return "", fmt.Errorf("reading the working tree: %w", err)
	}
	return s.tree, nil
}

// withIndex makes git use a whole, plain index in dir.
func (g runner) withIndex(dir string) runner {
	return g.with("GIT_INDEX_FILE="+filepath.Join(dir, "index")).
		set("core.splitIndex=false", "core.sparseCheckout=false", "index.sparse=false", "core.ignoreStat=false")
}

// A snapshot is the working tree of one repository, in a temporary index and
// object store.
type snapshot struct {
	git  runner
	root string
	tree string

	assumed, skipped []string // files that git has been told not to look at
	nested           []string // folders that are checkouts of other repositories
	untrackedNested  []string // pathspecs that leave out those with no entry yet
}

func (r *Repo) snapshot(ctx context.Context, l layout) (*snapshot, error) {
	dir, err := r.tempDir()
	if err != nil {
		return nil, err
	}
	store := filepath.Join(dir, "objects")
	if err := errors.Join(os.Mkdir(store, 0o700), copyIndex(l.gitDir, dir)); err != nil {
		return nil, err
	}
	s := &snapshot{root: l.root}
	s.git = r.git.in(l.root).withIndex(dir).with("GIT_OBJECT_DIRECTORY="+store, alternates(l.common)).
		set("lfs.storage="+filepath.Join(dir, "lfs"), "core.safecrlf=false", "core.looseCompression=1", "core.fsync=none")
	if err := s.survey(ctx); err != nil {
		return nil, err
	}
	if err := s.update(ctx, s.assumed, "--no-assume-unchanged", "--stdin"); err != nil {
		return nil, err
	}
	if err := s.update(ctx, s.skipped, "--no-skip-worktree", "--stdin"); err != nil {
		return nil, err
	}
	if _, err := s.git.run(ctx, append([]string{"add", "--all", "--no-ignore-errors", "--"}, s.untrackedNested...)...); err != nil {
		return nil, err
	}
	var links []string
	for _, path := range s.nested {
		sha, err := r.snapshotNested(ctx, filepath.Join(l.root, path))
		if err != nil {
			return nil, fmt.Errorf("in %s: %w", path, err)
		}
		links = append(links, "160000 "+sha+"\t"+path)
	}
	if err := s.update(ctx, links, "--index-info"); err != nil {
		return nil, err
	}
	// A partial clone would otherwise download every file that it lacks.
	s.tree, err = s.git.line(ctx, "write-tree", "--missing-ok")
	r.objects.add(dir)
	return s, err
}

// copyIndex keeps the index's time, which tells git that a file written in the
// same instant must be read, since its own time proves nothing.
func copyIndex(from, to string) error {
	src, err := os.Open(filepath.Join(from, "index"))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	defer src.Close()
	info, err := src.Stat()
	if err != nil {
		return err
	}
	dst, err := os.Create(filepath.Join(to, "index"))
	if err != nil {
		return err
	}
	_, err = io.Copy(dst, src)
	return errors.Join(err, dst.Close(), os.Chtimes(dst.Name(), info.ModTime(), info.ModTime()))
}

// survey finds what git add would not record as it is on disk.
func (s *snapshot) survey(ctx context.Context) error {
	out, err := s.git.run(ctx, "ls-files", "-z", "-v", "--stage", "--others", "--exclude-standard")
	if err != nil {
		return err
	}
	exists := func(path string) bool {
		_, err := os.Lstat(filepath.Join(s.root, path))
		return err == nil
	}
	// A record is "? PATH" or "TAG MODE ID STAGE\tPATH".
	for _, record := range records(out) {
		tag, rest := record[0], record[2:]
		if tag == '?' {
			if path, ok := strings.CutSuffix(rest, "/"); ok {
				s.nested = append(s.nested, path)
				s.untrackedNested = append(s.untrackedNested, ":(exclude,literal)"+path)
			}
			continue
		}
		_, path, _ := strings.Cut(rest, "\t")
		if tag >= 'a' {
			s.assumed = append(s.assumed, path)
		}
		if (tag == 'S' || tag == 's') && exists(path) {
			s.skipped = append(s.skipped, path)
		}
		if strings.HasPrefix(rest, "160000") && exists(path+"/.git") {
			s.nested = append(s.nested, path)
		}
	}
	return nil
}

func (s *snapshot) update(ctx context.Context, lines []string, options ...string) error {
	if len(lines) == 0 {
		return nil
	}
	_, err := s.git.feed(ctx, strings.Join(lines, "\x00")+"\x00", append([]string{"update-index", "-z"}, options...)...)
	return err
}

// snapshotNested returns a commit that holds the checkout at dir as it is: its
// HEAD when nothing has changed, and otherwise one that is made up.
func (r *Repo) snapshotNested(ctx context.Context, dir string) (string, error) {
	l, err := locate(ctx, r.git.in(dir))
	if err != nil {
		return "", err
	}
	if l.root != dir {
		return "", usage.Errorf("its .git is not a repository's: run git submodule update --init, or remove it")
	}
	s, err := r.snapshot(ctx, l)
	if err != nil {
		return "", err
	}
	r.objects.add(l.common)
	head, _ := s.git.run(ctx, "rev-parse", "HEAD", "HEAD^{tree}", "--") // a new repository has none
	if ids := strings.Fields(head); len(ids) >= 2 && ids[1] == s.tree {
		return ids[0], nil
	}
	commit := fmt.Sprintf("tree %s\nauthor %s\ncommitter %[2]s\n\nworking tree\n", s.tree, nobody)
	sha, err := s.git.feed(ctx, commit, "hash-object", "-w", "-t", "commit", "--stdin")
	return strings.TrimSpace(sha), err
}
