package git

import (
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/org/magpie-action/internal/testkit"
	"github.com/org/magpie-action/internal/tree"
	"github.com/org/magpie-action/internal/usage"
)

type files = map[string]string

// must fails the test, by a panic, on an error that the test is not about.
func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func open(t testing.TB, dir string, env ...string) *Repo {
	t.Helper()
	r := must(Open(t.Context(), dir, append(env, testkit.GitEnv...)))
	t.Cleanup(func() { check(r.Close()) })
	return r
}

// fetched returns a bare repository with the commits of from, at depth 1. It is
// opened afresh, as the gate opens the one that the action has filled.
func fetched(t *testing.T, from string, shas ...string) *Repo {
	t.Helper()
	r := must(InitBare(t.Context(), filepath.Join(t.TempDir(), "bare"), testkit.GitEnv))
	defer r.Close()
	check(r.Fetch(t.Context(), from, 1, shas...))
	return open(t, r.Root)
}

func clone(t *testing.T, from *testkit.Repo, options ...string) *testkit.Repo {
	t.Helper()
	to := *from
	to.Dir = t.TempDir()
	from.Git(append(append([]string{"-c", "protocol.file.allow=always", "clone", "--quiet"}, options...), "file://"+from.Dir, to.Dir)...)
	return &to
}

func treeOf(t testing.TB, r *Repo, rev string) string {
	t.Helper()
	return must(r.Resolve(t.Context(), rev)).Tree
}

// contents reads a whole tree, and checks each file's size.
func contents(t *testing.T, r *Repo, id string) files {
	t.Helper()
	got := files{}
	check(r.Read(t.Context(), must(r.Files(t.Context(), id)), func(f tree.File, content io.Reader) error {
		data, err := io.ReadAll(content)
		if int64(len(data)) != f.Size {
			t.Errorf("%s has %d bytes, and Size is %d", f.Path, len(data), f.Size)
		}
		if name := filepath.Base(f.Path); !strings.HasPrefix(name, ".git") && name != ".lfsconfig" {
			got[f.Path] = string(data)
		}
		return err
	}))
	return got
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// refused checks for a usage error that has each of the phrases.
func refused(t *testing.T, err error, phrases ...string) {
	t.Helper()
	if !usage.Is(err) {
		t.Errorf("got %v, want a usage error", err)
	}
	mentions(t, err, phrases...)
}

func mentions(t *testing.T, err error, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if err == nil || !strings.Contains(err.Error(), phrase) {
			t.Errorf("got error %v, want one with %q", err, phrase)
		}
	}
}

func errOf[T any](_ T, err error) error { return err }

// fingerprint hashes every file under dir, those of git too.
func fingerprint(dir string) files {
	all := files{}
	check(filepath.WalkDir(dir, func(path string, e fs.DirEntry, err error) error {
		if err == nil && e.Type().IsRegular() {
			all[path] = fmt.Sprintf("%x", sha256.Sum256(must(os.ReadFile(path))))
		}
		return err
	}))
	return all
}
