package git

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/org/magpie-action/internal/testkit"
)

func TestOpen(t *testing.T) {
	src := testkit.NewRepo(t)
	sha := src.Commit(files{"a/b/c": "1"})
	root, other := must(filepath.EvalSymlinks(src.Dir)), must(filepath.EvalSymlinks(t.TempDir()))
	linked, bare, link := filepath.Join(other, "linked: one"), filepath.Join(other, "bare"), filepath.Join(other, "link")
	src.Git("worktree", "add", "--quiet", "--detach", linked)
	src.Git("clone", "--quiet", "--bare", ".", bare)
	check(os.Symlink(filepath.Join(root, "a", "b"), link))
	t.Setenv("GIT_DIR", "/as/in/a/hook")
	for dir, want := range map[string][]any{
		root: {root, "", false}, root + "/a/b": {root, "a/b", false}, link: {root, "a/b", false},
		linked + "/a": {linked, "a", false}, bare: {bare, "", true}, bare + "/refs": {bare, "", true},
	} {
		r := open(t, dir)
		equal(t, dir, []any{r.Root, r.Prefix, r.Bare}, want)
		head := must(r.Resolve(t.Context(), "HEAD"))
		equal(t, "HEAD of "+dir, head.SHA, sha)
		if work, err := r.WorkingTree(t.Context()); r.Bare {
			refused(t, err, "--head")
		} else {
			equal(t, "working tree of "+dir, must(work, err).Tree, head.Tree)
		}
	}
}

func TestOpenRefuses(t *testing.T) {
	dir := t.TempDir()
	refused(t, errOf(Open(t.Context(), dir, []string{"GIT_CEILING_DIRECTORIES=" + filepath.Dir(dir)})), "not in a git repository")
	refused(t, errOf(Open(t.Context(), dir+"/absent", nil)), "absent")
	refused(t, errOf(Open(t.Context(), testkit.NewRepo(t).Dir, append([]string{"GIT_TEST_ASSUME_DIFFERENT_OWNER=1"}, testkit.GitEnv...))), "safe.directory")
	t.Setenv("PATH", dir)
	refused(t, errOf(Open(t.Context(), dir, nil)), "install")
}

func TestResolve(t *testing.T) {
	t.Parallel()
	src := testkit.NewRepo(t)
	refused(t, errOf(open(t, src.Dir).Resolve(t.Context(), "HEAD")), "no commit yet")
	first := src.Commit(files{"a": "1"})
	src.Git("tag", "--annotate", "--message=v1", "v1")
	src.Git("branch", "release")
	second := src.Commit(files{"a": "2"})
	r := open(t, clone(t, src).Dir)
	for rev, want := range map[string]string{"main": second, "HEAD~1": first, "v1": first, first[:8]: first, "@{upstream}": second} {
		equal(t, rev, must(r.Resolve(t.Context(), rev)), Commit{want, src.Git("rev-parse", want+"^{tree}")})
	}
	for rev, want := range map[string]string{
		"release": "did you mean origin/release?", "master": "did you mean main?", "nope": "git fetch origin",
		"HEAD~9": "git log", "HEAD:a": "is a blob", "nope@{upstream}": "no such branch",
		"--all": "unknown ref", "main\nmain": "unknown ref", "": "unknown ref", "a b 3": "unknown ref",
	} {
		refused(t, errOf(r.Resolve(t.Context(), rev)), want)
		equal(t, "main after "+rev, must(r.Resolve(t.Context(), "main")).SHA, second)
	}
}

func TestBranches(t *testing.T) {
	t.Parallel()
	src := testkit.NewRepo(t)
	name := func(repo *testkit.Repo) string { return must(open(t, repo.Dir).DefaultBranch(t.Context())) }
	refused(t, errOf(open(t, src.Dir).DefaultBranch(t.Context())), "no commit yet")
	src.Commit(nil)
	src.Git("branch", "--move", "stable")
	equal(t, "the only branch", name(src), "stable")
	src.Git("branch", "topic/x")
	refused(t, errOf(open(t, src.Dir).DefaultBranch(t.Context())), "--base")
	src.Git("branch", "master")
	equal(t, "a usual name", name(src), "master")
	copied := clone(t, src)
	equal(t, "origin/HEAD", name(copied), "origin/stable")
	copied.Git("branch", "master")
	copied.Git("remote", "set-head", "origin", "--delete")
	equal(t, "remote before local", name(copied), "origin/master")

	src.Git("switch", "--quiet", "topic/x")
	equal(t, "branch", must(open(t, src.Dir).Branch(t.Context())), "topic/x")
	src.Git("switch", "--quiet", "--detach")
	equal(t, "detached", must(open(t, src.Dir).Branch(t.Context())), "")
}

func TestMergeBase(t *testing.T) {
	t.Parallel()
	src := testkit.NewRepo(t)
	src.Commit(files{"a": "0"})
	fork := src.Commit(files{"a": "1"})
	src.Git("branch", "topic")
	tip := src.Commit(files{"a": "2"})
	src.Git("switch", "--quiet", "topic")
	head := src.Commit(files{"b": "1"})
	src.Git("switch", "--quiet", "--detach", "main")
	src.Git("merge", "--quiet", "--no-edit", "topic")
	merge := src.Git("rev-parse", "HEAD")
	src.Git("switch", "--quiet", "--orphan", "unrelated")
	src.Commit(files{"c": "1"})

	r := open(t, src.Dir)
	equal(t, "merge base", must(r.MergeBase(t.Context(), "main", "topic")).SHA, fork)
	refused(t, errOf(r.MergeBase(t.Context(), "main", "unrelated")), "no history in common", "--exact-base")

	r = fetched(t, src.Dir, merge)
	equal(t, "parents at depth 1", must(r.Parents(t.Context(), merge)), []string{tip, head})
	check(r.Fetch(t.Context(), src.Dir, 1, tip, head))
	equal(t, "a merge and its parent", must(r.MergeBase(t.Context(), tip, merge)).SHA, tip)
	_, err := r.MergeBase(t.Context(), tip, head)
	refused(t, err, "--unshallow", "fetch-depth: 0")
	equal(t, "is ErrShallow", errors.Is(err, ErrShallow), true)
	for _, depth := range []int{2, 0} {
		check(r.Fetch(t.Context(), src.Dir, depth, tip, head))
		equal(t, "after a deeper fetch", must(r.MergeBase(t.Context(), tip, head)).SHA, fork)
	}
}

// A shallow clone can reach an old common commit by way of a merge, while the
// true merge base lies behind the cut.
func TestMergeBaseHiddenByShallowClone(t *testing.T) {
	t.Parallel()
	src := testkit.NewRepo(t)
	old := src.Commit(files{"a": "0"})
	src.Commit(files{"a": "1"})
	src.Git("branch", "topic")
	for _, content := range []string{"2", "3", "4", "5"} {
		src.Commit(files{"a": content})
	}
	src.Git("switch", "--quiet", "--detach", old)
	side := src.Commit(files{"side": "1"})
	src.Git("switch", "--quiet", "main")
	src.Git("merge", "--quiet", "--no-edit", side)
	src.Git("switch", "--quiet", "topic")
	src.Commit(files{"b": "1"})

	copied := clone(t, src, "--depth=3", "--no-single-branch")
	equal(t, "git's own answer", copied.Git("merge-base", "origin/main", "topic"), old)
	refused(t, errOf(open(t, copied.Dir).MergeBase(t.Context(), "origin/main", "topic")), "shallow")
}

func TestConcurrentUseAndClose(t *testing.T) {
	src := testkit.NewRepo(t)
	src.Commit(files{"a": "1", "d/b": "2"})
	src.Write(files{"a": "3"})
	temp := t.TempDir()
	t.Setenv("TMPDIR", temp)
	r := open(t, src.Dir)
	var wg sync.WaitGroup
	for range 6 {
		wg.Go(func() {
			ctx, cancel := context.WithCancel(t.Context())
			go cancel()
			if _, err := r.Resolve(ctx, "main"); err != nil && !errors.Is(err, context.Canceled) {
				t.Errorf("a cancelled call: %v", err)
			}
			id := must(r.WorkingTree(t.Context())).Tree
			equal(t, "changed", must(r.Changed(t.Context(), treeOf(t, r, "main"), id)), []string{"a"})
			equal(t, "contents", contents(t, r, id), files{"a": "3", "d/b": "2"})
		})
	}
	wg.Wait()
	helper := r.objects.batch.cmd
	check(r.Close())
	equal(t, "helper ended", helper.ProcessState != nil, true)
	equal(t, "temporary files", len(must(os.ReadDir(temp))), 0)
	mentions(t, errOf(r.Resolve(t.Context(), "main")), "closed")
}
