package git

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/org/magpie-action/internal/testkit"
)

// cloned returns the files of a real recursive clone, as [contents] gives them.
func cloned(t *testing.T, from *testkit.Repo) files {
	t.Helper()
	dir := clone(t, from, "--recurse-submodules").Dir
	got := files{}
	check(filepath.WalkDir(dir, func(path string, e fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case e.Name() == ".git" && e.IsDir():
			return fs.SkipDir
		case e.IsDir() || strings.HasPrefix(e.Name(), ".git"):
		case e.Type() == fs.ModeSymlink:
			got[must(filepath.Rel(dir, path))] = must(os.Readlink(path))
		default:
			got[must(filepath.Rel(dir, path))] = string(must(os.ReadFile(path)))
		}
		return nil
	}))
	return got
}

func TestFilesAreThoseOfAClone(t *testing.T) {
	t.Parallel()
	lib, src := testkit.NewRepo(t), testkit.NewRepo(t)
	lib.Commit(files{".gitattributes": "*.h eol=crlf\n", "l.h": "1\n", "l.bat": "1\n"})
	addModule(src, lib.Dir, "lib")
	check(os.Symlink("a.bat", src.Dir+"/link.bat"))
	src.Commit(files{
		".gitattributes": "[attr]dos text eol=crlf\n*.bat dos\n*.auto text=auto eol=crlf\n*.c ident\n*.txt text\n" +
			"*.ps1 text working-tree-encoding=UTF-16LE eol=crlf\n*.ipynb filter=unheard-of\n",
		"a.bat": "1\n2\n", "line\nbreak.bat": "1\n", "sub/.gitattributes": "raw.bat -text\n", "sub/raw.bat": "1\n", "sub/b.bat": "1\n",
		"text.auto": "1\n", "binary.auto": "\x00\n", "id.c": "$Id$\n", "plain.txt": "1\n", "wide.ps1": "a\x00\n\x00", "n.ipynb": "1\n",
	})
	want := cloned(t, src)
	equal(t, "the clone", want["a.bat"]+want["wide.ps1"]+want["lib/l.h"], "1\r\n2\r\na\x00\r\x00\n\x001\r\n")

	src.Git("config", "core.autocrlf", "true")
	r := open(t, src.Dir)
	equal(t, "commit", contents(t, r, treeOf(t, r, "HEAD")), want)
	equal(t, "working tree of a clone", onDisk(t, clone(t, src, "--recurse-submodules")), want)

	sha := src.Git("rev-parse", "HEAD")
	r = fetched(t, src.Dir, sha)
	r.TrustSubmodules(treeOf(t, r, sha))
	equal(t, "bare", contents(t, r, treeOf(t, r, sha)), want)

	src.Git("config", "uploadpack.allowFilter", "true")
	r = open(t, clone(t, src, "--filter=blob:none", "--no-checkout").Dir)
	r.TrustSubmodules(treeOf(t, r, sha))
	equal(t, "partial clone", contents(t, r, treeOf(t, r, sha)), want)
}

func TestAttributesAloneChangeFiles(t *testing.T) {
	t.Parallel()
	src := testkit.NewRepo(t)
	plain := src.Commit(files{"k/in.txt": "1\n", "k/k.c": "1\n"})
	harmless := src.Commit(files{".gitattributes": "* text=auto\n*.c diff=cpp eol=lf\n"})
	crlf := src.Commit(files{".gitattributes": "*.txt eol=crlf\n"})
	undone := src.Commit(files{"k/.gitattributes": "in.txt binary\n"})
	r := open(t, src.Dir)
	changed := func(a, b string) []string { return must(r.Changed(t.Context(), treeOf(t, r, a), treeOf(t, r, b))) }
	equal(t, "harmless", changed(plain, harmless), []string{".gitattributes"})
	equal(t, "crlf", changed(harmless, crlf), []string{".gitattributes", "k/in.txt"})
	equal(t, "undone", changed(crlf, undone), []string{"k/.gitattributes", "k/in.txt"})
}

func TestSmudgeFilterIsRefusedByName(t *testing.T) {
	t.Parallel()
	src := testkit.NewRepo(t)
	src.Commit(files{".gitattributes": "*.dat filter=rot.13\n*.ipynb filter=strip\n", "a.dat": "1", "n.ipynb": "1"})
	src.Git("config", "filter.rot.13.smudge", "touch "+src.Dir+"/ran; tr a-z n-za-m")
	src.Git("config", "filter.strip.smudge", "cat")
	r := open(t, src.Dir)
	refused(t, errOf(r.Files(t.Context(), treeOf(t, r, "HEAD"))), `"a.dat"`, `"rot.13"`, "exclude:")
	r.Exclude([]string{"a.dat"})
	equal(t, "excluded", contents(t, r, treeOf(t, r, "HEAD")), files{"n.ipynb": "1"})
	if _, err := os.Stat(src.Dir + "/ran"); err == nil {
		t.Error("the filter ran")
	}
}

func TestSubmoduleThatIsNotUpdated(t *testing.T) {
	t.Parallel()
	src, lib := testkit.NewRepo(t), testkit.NewRepo(t)
	src.Commit(files{"k.c": "1"})
	updated := point(src, "lib", lib.Commit(files{"l.h": "1"}), lib.Dir)
	src.Git("config", "--file=.gitmodules", "submodule.lib.update", "none")
	idle := point(src, "lib", lib.Git("rev-parse", "HEAD"), lib.Dir)
	bumped := point(src, "lib", lib.Commit(files{"l.h": "2"}), lib.Dir)

	user := clone(t, src)
	r := open(t, user.Dir)
	equal(t, "files", contents(t, r, treeOf(t, r, bumped)), cloned(t, src))
	changed := func(a, b string) []string { return must(r.Changed(t.Context(), treeOf(t, r, a), treeOf(t, r, b))) }
	equal(t, "switched off", changed(updated, idle), []string{".gitmodules", "lib/"})
	equal(t, "bumped", changed(idle, bumped), nil)

	user.Git("-c", "protocol.file.allow=always", "submodule", "--quiet", "update", "--init", "--checkout")
	equal(t, "checked out all the same", onDisk(t, user), files{"k.c": "1", "lib/l.h": "2"})
}

func TestRelativeURLStartsAtTheTrackedRemote(t *testing.T) {
	t.Parallel()
	top, _ := nested(t)
	user := clone(t, top, "--origin=upstream")
	user.Git("remote", "add", "origin", filepath.Join(t.TempDir(), "fork", "top"))
	r := open(t, user.Dir)
	r.TrustSubmodules(treeOf(t, r, "HEAD"))
	got := contents(t, r, treeOf(t, r, "HEAD"))
	user.Git("-c", "protocol.file.allow=always", "submodule", "--quiet", "update", "--init", "--recursive")
	equal(t, "files", got, onDisk(t, user))
	equal(t, "files", got, nestedFiles)
}

func TestLinkIntoTheCheckoutStaysOnItsSide(t *testing.T) {
	t.Parallel()
	src := testkit.NewRepo(t)
	src.Commit(files{"src/k.c": "1", "bench/b.c": "1", ".gitignore": "data\n", "data/x": "1"})
	root := open(t, src.Dir).Root
	for name, target := range (files{"file": "/src/k.c", "folder": "/src/", "top": "", "ignored": "/data", "beside": "-other/src"}) {
		check(os.Symlink(root+target, src.Dir+"/bench/"+name))
	}
	equal(t, "files", onDisk(t, src), files{
		"src/k.c": "1", "bench/b.c": "1", "bench/file": "../src/k.c", "bench/folder": "../src", "bench/top": "..",
		"bench/ignored": root + "/data", "bench/beside": root + "-other/src",
	})
}

func TestMerge(t *testing.T) {
	t.Parallel()
	src := testkit.NewRepo(t)
	fork := src.Commit(files{"a": "1\n\n\n\n1\n"})
	ours := src.Commit(files{"a": "2\n\n\n\n1\n", "new": "1"})
	src.Git("switch", "--quiet", "--detach", fork)
	theirs := src.Commit(files{"a": "1\n\n\n\n3\n"})
	clashing := src.Commit(files{"a": "4\n\n\n\n3\n"})
	r := fetched(t, src.Dir, fork, ours, theirs, clashing)
	before := fingerprint(r.Root)
	merged := must(r.Merge(t.Context(), treeOf(t, r, fork), treeOf(t, r, ours), treeOf(t, r, theirs)))
	equal(t, "merged", contents(t, r, merged), files{"a": "2\n\n\n\n3\n", "new": "1"})
	mentions(t, errOf(r.Merge(t.Context(), treeOf(t, r, fork), treeOf(t, r, ours), treeOf(t, r, clashing))), ErrConflict.Error())
	equal(t, "the repository", fingerprint(r.Root), before)
}
