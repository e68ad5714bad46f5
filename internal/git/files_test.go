package git

import (
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/org/magpie-action/internal/testkit"
	"github.com/org/magpie-action/internal/tree"
)

func TestFiles(t *testing.T) {
	t.Parallel()
	for _, format := range []string{"sha1", "sha256"} {
		src := testkit.NewRepo(t)
		check(os.RemoveAll(src.Dir + "/.git"))
		src.Git("init", "--quiet", "--object-format="+format)
		check(os.Symlink("a/k.c", src.Dir+"/link"))
		src.Commit(files{".gitattributes": "a/** export-ignore\n", "a/k.c": "kernel", "a.sh": "#!/bin/sh", "empty": "", "data/x": "1", "data/keep": "2"})
		r := open(t, src.Dir)
		r.Exclude([]string{"data", "!data/keep", ".gitattributes"})
		file := func(path string, mode tree.Mode, size int64) tree.File {
			return tree.File{Path: path, Mode: mode, Blob: src.Git("rev-parse", "HEAD:"+path), Size: size}
		}
		equal(t, format, must(r.Files(t.Context(), must(r.WorkingTree(t.Context())).Tree)), []tree.File{
			file("a.sh", tree.Executable, 9), file("a/k.c", tree.Regular, 6), file("data/keep", tree.Regular, 1),
			file("empty", tree.Regular, 0), file("link", tree.Symlink, 5),
		})
	}
}

func TestReadInPart(t *testing.T) {
	t.Parallel()
	src := testkit.NewRepo(t)
	src.Commit(files{"a": strings.Repeat("a", 1<<20), "b": "b", "c": strings.Repeat("c", 1<<20)})
	r := open(t, src.Dir)
	list := must(r.Files(t.Context(), treeOf(t, r, "HEAD")))
	firsts := ""
	check(r.Read(t.Context(), list, func(_ tree.File, content io.Reader) error {
		firsts += string(must(io.ReadAll(io.LimitReader(content, 1))))
		return nil
	}))
	equal(t, "first bytes", firsts, "abc")
	stop := errors.New("stop")
	equal(t, "the caller's error", errors.Is(r.Read(t.Context(), list, func(tree.File, io.Reader) error { return stop }), stop), true)
	list[1].Blob = strings.Repeat("1", 40)
	mentions(t, r.Read(t.Context(), list, func(tree.File, io.Reader) error { return nil }), `"b"`, "not in the repository")
}

func TestReadFile(t *testing.T) {
	t.Parallel()
	src := testkit.NewRepo(t)
	src.Write(files{"ci/real.yaml": "config", "big": strings.Repeat("x", 1<<20)})
	for name, target := range (files{"link": "ci/up", "ci/up": "../dir/real.yaml", "dir": "ci", "out": "../x", "abs": "/x", "loop": "loop", "dangling": "none"}) {
		check(os.Symlink(target, filepath.Join(src.Dir, name)))
	}
	src.Commit(nil)
	r := open(t, src.Dir)
	id := treeOf(t, r, "HEAD")
	for path, want := range (files{"out": "leads out", "abs": "leads out", "../x": "leads out", "loop": "loop", "ci": "folder", "big": "the limit is 6"}) {
		refused(t, errOf(r.ReadFile(t.Context(), id, path, 6)), want)
	}
	for _, path := range []string{"ci/real.yaml", "./link", "dir/real.yaml"} {
		equal(t, path, string(must(r.ReadFile(t.Context(), id, path, 6))), "config")
	}
	for _, path := range []string{"none", "dangling", "big/x", "ci/none/x", "a\nb"} {
		equal(t, path+" is absent", errors.Is(errOf(r.ReadFile(t.Context(), id, path, 6)), fs.ErrNotExist), true)
	}
	// A tree that was never fetched must not pass for one with no policy.
	if _, err := r.ReadFile(t.Context(), strings.Repeat("1", 40), "link", 6); err == nil || errors.Is(err, fs.ErrNotExist) {
		t.Errorf("reading from an unknown tree gave %v", err)
	}
}

func TestChangedAgreesWithGit(t *testing.T) {
	t.Parallel()
	src := testkit.NewRepo(t)
	src.Commit(files{"same/a": "1", "moved": "m", "mode": "x", "to-dir": "1", "to-file/a": "1", "a-b": "1", "a/b": "1"})
	for _, path := range []string{"moved", "to-dir", "to-file"} {
		check(os.RemoveAll(filepath.Join(src.Dir, path)))
	}
	check(os.Chmod(src.Dir+"/mode", 0o755))
	src.Commit(files{"new/moved": "m", "to-dir/a": "1", "to-file": "1", "a-b": "2", "a/b": "2", "odd \"\n\té": "1"})
	want := records(src.Git("diff", "--name-only", "--no-renames", "-z", "HEAD~", "HEAD"))
	slices.Sort(want)
	r := open(t, src.Dir)
	equal(t, "count", len(want), 10)
	equal(t, "changed", must(r.Changed(t.Context(), treeOf(t, r, "HEAD~"), treeOf(t, r, "HEAD"))), want)
}

// craft writes a tree that git itself would not, from "MODE NAME" and id in turn.
func craft(t *testing.T, r *Repo, entries ...string) string {
	var raw strings.Builder
	for pair := range slices.Chunk(entries, 2) {
		fmt.Fprintf(&raw, "%s\x00%s", pair[0], must(hex.DecodeString(pair[1])))
	}
	return strings.TrimSpace(must(r.git.feed(t.Context(), raw.String(), "hash-object", "-w", "--literally", "-t", "tree", "--stdin")))
}

func TestCraftedTrees(t *testing.T) {
	t.Parallel()
	src := testkit.NewRepo(t)
	src.Commit(files{"a": "1"})
	r := open(t, src.Dir)
	dir, blob := treeOf(t, r, "HEAD"), src.Git("rev-parse", "HEAD:a")
	for _, entries := range [][]string{
		{"40000 ..", dir}, {"40000 .", dir}, {"40000 .git", dir}, {"100644 .GIT", blob}, {"40000 .g\u200cit", dir},
		{"100644 ../x", blob}, {"100644 /x", blob}, {"120000 x", blob, "40000 x", dir}, {"100644 " + strings.Repeat("x", maxPath), blob},
	} {
		id := craft(t, r, "40000 d", craft(t, r, entries...))
		refused(t, errOf(r.Files(t.Context(), id)), "not safe", `"d/`)
		refused(t, errOf(r.Changed(t.Context(), dir, id)), "not safe")
	}
	mentions(t, errOf(r.Files(t.Context(), craft(t, r, "100644 x", dir))), "names a tree")
	mentions(t, errOf(r.Files(t.Context(), craft(t, r, "10644 fifo", blob))), "malformed")
	equal(t, "any bytes", must(r.Changed(t.Context(), dir, craft(t, r, "100664 a", blob, "100644 \xff", blob))), []string{"\xff"})

	// Three small objects stand for a billion files.
	id, mode := blob, "100644"
	for range 3 {
		var entries []string
		for i := range 1000 {
			entries = append(entries, fmt.Sprintf("%s %03d", mode, i), id)
		}
		id, mode = craft(t, r, entries...), "40000"
	}
	refused(t, errOf(r.Changed(t.Context(), dir, id)), "over 1000000 files")
}
