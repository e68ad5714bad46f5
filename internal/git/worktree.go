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

// A Work is the working tree, recorded as a tree.
type Work struct {
	// Tree is the id of HEAD's tree if nothing has changed.
	Tree string
	// Withheld lists the untracked files that were left out as credentials.
	Withheld []string
}

// WorkingTree records the working tree as a commit of all of it would: tracked
// files as they are on disk, and untracked ones that are neither ignored nor
// credentials, within submodules too. Files that a sparse checkout leaves out
// are kept.
func (r *Repo) WorkingTree(ctx context.Context) (Work, error) {
	if r.Bare {
		return Work{}, usage.Errorf("%s has no working tree: name a commit with --head", r.Root)
	}
	s, err := r.snapshot(ctx, r.dirs)
	if err != nil {
		return Work{}, fmt.Errorf("reading the working tree: %w", err)
	}
	return s.Work, nil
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
	Work

	assumed, skipped []string // files that git has been told not to look at
	nested           []string // folders that are checkouts of other repositories
	unwanted         []string // untracked files and folders that git add is to pass over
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
	if err := s.add(ctx); err != nil {
		return nil, err
	}
	var links []string
	for _, path := range s.nested {
		sha, withheld, err := r.snapshotNested(ctx, filepath.Join(l.root, path))
		if err != nil {
			return nil, fmt.Errorf("in %s: %w", path, err)
		}
		for _, name := range withheld {
			s.Withheld = append(s.Withheld, join(path, name))
		}
		links = append(links, "160000 "+sha+"\t"+path)
	}
	if err := s.update(ctx, links, "--index-info"); err != nil {
		return nil, err
	}
	// A partial clone would otherwise download every file that it lacks.
	s.Tree, err = s.git.line(ctx, "write-tree", "--missing-ok")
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
	return s.readIndex(out)
}

// readIndex sorts the files that ls-files listed into the snapshot's lists.
func (s *snapshot) readIndex(out string) error {
	exists := func(path string) bool {
		_, err := os.Lstat(filepath.Join(s.root, path))
		return err == nil
	}
	// A record is "? PATH" or "TAG MODE ID STAGE\tPATH".
	for _, record := range records(out) {
		tag, rest, _ := strings.Cut(record, " ")
		if tag == "?" {
			if path, ok := strings.CutSuffix(rest, "/"); ok {
				s.nested = append(s.nested, path)
				s.unwanted = append(s.unwanted, path)
			} else if isCredential(s.root, rest) {
				s.Withheld = append(s.Withheld, rest)
				s.unwanted = append(s.unwanted, rest)
			}
			continue
		}
		_, path, ok := strings.Cut(rest, "\t")
		if !ok {
			return fmt.Errorf("git ls-files gave the unexpected record %q", record)
		}
		if tag >= "a" {
			s.assumed = append(s.assumed, path)
		}
		if (tag == "S" || tag == "s") && exists(path) {
			s.skipped = append(s.skipped, path)
		}
		if strings.HasPrefix(rest, "160000") && exists(path+"/.git") {
			s.nested = append(s.nested, path)
		}
	}
	return nil
}

// add records every file but the unwanted ones, which are never read.
func (s *snapshot) add(ctx context.Context) error {
	var pathspecs strings.Builder
	for _, path := range s.unwanted {
		pathspecs.WriteString(":(exclude,literal)" + path + "\x00")
	}
	_, err := s.git.feed(ctx, pathspecs.String(), "add", "--all", "--no-ignore-errors", "--pathspec-from-file=-", "--pathspec-file-nul")
	return err
}

func (s *snapshot) update(ctx context.Context, lines []string, options ...string) error {
	if len(lines) == 0 {
		return nil
	}
	_, err := s.git.feed(ctx, strings.Join(lines, "\x00")+"\x00", append([]string{"update-index", "-z"}, options...)...)
	return err
}

// snapshotNested returns a commit that holds the checkout at dir as it is: its
// HEAD when nothing has changed, and otherwise one that is made up. It also
// returns the credentials that were left out.
func (r *Repo) snapshotNested(ctx context.Context, dir string) (sha string, withheld []string, err error) {
	l, err := locate(ctx, r.git.in(dir))
	if err != nil {
		return "", nil, err
	}
	if l.root != dir {
		return "", nil, usage.Errorf("its .git is not a repository's: run git submodule update --init, or remove it")
	}
	s, err := r.snapshot(ctx, l)
	if err != nil {
		return "", nil, err
	}
	r.objects.add(l.common)
	head, _ := s.git.run(ctx, "rev-parse", "HEAD", "HEAD^{tree}", "--") // a new repository has none
	if ids := strings.Fields(head); len(ids) >= 2 && ids[1] == s.Tree {
		return ids[0], s.Withheld, nil
	}
	commit := fmt.Sprintf("tree %s\nauthor %s\ncommitter %[2]s\n\nworking tree\n", s.Tree, nobody)
	sha, err = s.git.feed(ctx, commit, "hash-object", "-w", "-t", "commit", "--stdin")
	return strings.TrimSpace(sha), s.Withheld, err
}
