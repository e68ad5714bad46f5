package git

import (
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/org/magpie-action/internal/testkit"
)

// onDisk returns the working tree, and checks that taking it changed nothing.
func onDisk(t *testing.T, src *testkit.Repo) files {
	t.Helper()
	before := fingerprint(src.Dir)
	r := open(t, src.Dir)
	got := contents(t, r, must(r.WorkingTree(t.Context())).Tree)
	equal(t, "the user's files", fingerprint(src.Dir), before)
	return got
}

func TestWorkingTree(t *testing.T) {
	t.Parallel()
	// Each case starts from a commit of a=1, in/b=1 and out/c=1, and leaves a=2.
	for name, tc := range map[string]struct {
		setUp func(src *testkit.Repo)
		want  files
	}{
		"staged, removed, untracked and ignored": {func(src *testkit.Repo) {
			src.Write(files{"a": "staged", ".gitignore": "*.o\nin\n", "new/d": "1", "x.o": "1", "in/b": "ignored but tracked"})
			src.Git("add", "a")
			check(os.RemoveAll(src.Dir + "/out"))
		}, files{"a": "2", "in/b": "ignored but tracked", "new/d": "1"}},
		"split index": {setUp: func(src *testkit.Repo) {
			src.Git("config", "core.splitIndex", "true")
			src.Git("update-index", "--split-index")
		}},
		"assume-unchanged": {setUp: func(src *testkit.Repo) { src.Git("update-index", "--assume-unchanged", "a") }},
		"skip-worktree":    {setUp: func(src *testkit.Repo) { src.Git("update-index", "--skip-worktree", "a") }},
		"sparse":           {setUp: func(src *testkit.Repo) { src.Git("sparse-checkout", "set", "in") }},
		"sparse index, with files outside the cone": {func(src *testkit.Repo) {
			src.Git("sparse-checkout", "set", "--sparse-index", "other")
			src.Write(files{"out/c": "2", "out/new": "1"})
		}, files{"a": "2", "in/b": "1", "out/c": "2", "out/new": "1"}},
		"a hook": {setUp: func(src *testkit.Repo) { src.Write(files{".git/hooks/post-index-change": "#!/bin/sh\ntouch hooked"}) }},
		"repositories within": {func(src *testkit.Repo) {
			src.Write(files{"vendor/new/e": "1", "other": "1"})
			src.Git("-C", "vendor/new", "init", "--quiet")
		}, files{"a": "2", "in/b": "1", "out/c": "1", "vendor/new/e": "1", "other": "1"}},
	} {
		t.Run(name, func(t *testing.T) {
			src := testkit.NewRepo(t)
			src.Commit(files{"a": "1", "in/b": "1", "out/c": "1"})
			tc.setUp(src)
			src.Write(files{"a": "2"})
			if tc.want == nil {
				tc.want = files{"a": "2", "in/b": "1", "out/c": "1"}
			}
			equal(t, "working tree", onDisk(t, src), tc.want)
		})
	}
}

func TestWorkingTreeBeforeAnyCommit(t *testing.T) {
	t.Parallel()
	src := testkit.NewRepo(t)
	equal(t, "empty", onDisk(t, src), nil)
	src.Write(files{"a": "1"})
	equal(t, "one file", onDisk(t, src), files{"a": "1"})
}

func TestWorkingTreeSeesEditInTheInstantOfTheIndex(t *testing.T) {
	t.Parallel()
	src := testkit.NewRepo(t)
	src.Git("config", "core.trustCtime", "false")
	then := time.Now().Add(-time.Hour)
	write := func(content string) {
		src.Write(files{"a": content})
		check(os.Chtimes(src.Dir+"/a", then, then))
	}
	write("1")
	src.Commit(nil)
	write("2")
	check(os.Chtimes(src.Dir+"/.git/index", then, then))
	equal(t, "working tree", onDisk(t, src), files{"a": "2"})
}

func TestWorkingTreeWithholdsUntrackedCredentials(t *testing.T) {
	t.Parallel()
	const key = "-----BEGIN OPENSSH PRIVATE KEY-----\nbm90IGEga2V5\n-----END OPENSSH PRIVATE KEY-----\n"
	src := testkit.NewRepo(t)
	kept := files{"tests/fixture.pem": key, "tracked.env": "1"}
	src.Commit(kept)
	maps.Copy(kept, files{
		"staged.key": "1", ".env.example": "A=", "token.c": "1", "src/secrets/table.h": "1", "env/bin/activate": "1",
		"pem.go": `const header = "-----BEGIN RSA PRIVATE KEY-----"`, "vendor/lib/a.c": "1",
	})
	secret := files{
		".env": "A=1", "svc/.env.local": "A=1", "magpie.env": "A=1", "private-key.pem": key, "deploy [1]": key, ".aws/config": "1",
		"account.json": `{"private_key": "-----BEGIN PRIVATE KEY-----\nbm90\n"}`, "ID_RSA": "1", ".netrc": "1",
		"notes": "hf_" + strings.Repeat("x", 34) + "\n", "vendor/lib/.env": "A=1", ".dev.vars": "A=1", "prod.tfvars": "a=1",
	}
	src.Write(kept)
	src.Write(secret)
	src.Git("add", "--intent-to-add", "staged.key")
	src.Git("-C", "vendor/lib", "init", "--quiet")

	equal(t, "working tree", onDisk(t, src), kept)
	withheld := must(open(t, src.Dir).WorkingTree(t.Context())).Withheld
	equal(t, "withheld", slices.Sorted(slices.Values(withheld)), slices.Sorted(maps.Keys(secret)))
}
