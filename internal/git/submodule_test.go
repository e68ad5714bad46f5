package git

import (
	"net/http"
	"path/filepath"
	"testing"

	"github.com/org/magpie-action/internal/testkit"
)

func addModule(to *testkit.Repo, url, path string) {
	to.Git("-c", "protocol.file.allow=always", "submodule", "--quiet", "add", url, path)
	to.Git("-c", "protocol.file.allow=always", "submodule", "--quiet", "update", "--init", "--recursive")
}

// nested returns a repository with lib at third/lib, which has inner within it.
// Their URLs are relative.
func nested(t *testing.T) (top, lib *testkit.Repo) {
	top, lib, inner := testkit.NewRepo(t), testkit.NewRepo(t), testkit.NewRepo(t)
	inner.Commit(files{"i.h": "1"})
	addModule(lib, "../"+filepath.Base(inner.Dir), "inner")
	lib.Commit(files{"l.h": "1", "same.h": "1"})
	addModule(top, "../"+filepath.Base(lib.Dir), "third/lib")
	top.Commit(files{"k.c": "1"})
	return top, lib
}

var nestedFiles = files{"k.c": "1", "third/lib/l.h": "1", "third/lib/same.h": "1", "third/lib/inner/i.h": "1"}

// point commits a submodule's commit and URL, without fetching either.
func point(repo *testkit.Repo, path, sha, url string) string {
	repo.Git("config", "--file=.gitmodules", "submodule."+path+".path", path)
	repo.Git("config", "--file=.gitmodules", "submodule."+path+".url", url)
	repo.Git("add", ".gitmodules")
	repo.Git("update-index", "--add", "--cacheinfo", "160000,"+sha+","+path)
	repo.Git("commit", "--quiet", "--message=point")
	return repo.Git("rev-parse", "HEAD")
}

func TestLocalSubmodules(t *testing.T) {
	t.Parallel()
	top, _ := nested(t)
	r := open(t, top.Dir)
	head := treeOf(t, r, "HEAD")
	equal(t, "commit", contents(t, r, head), nestedFiles)
	equal(t, "clean working tree", must(r.WorkingTree(t.Context())).Tree, head)
	equal(t, "a file within", string(must(r.ReadFile(t.Context(), head, "third/lib/inner/i.h", 9))), "1")

	top.Write(files{"third/lib/inner/i.h": "2", "third/lib/new.h": "1"})
	equal(t, "dirty", onDisk(t, top)["third/lib/inner/i.h"], "2")
	equal(t, "changed", must(r.Changed(t.Context(), head, must(r.WorkingTree(t.Context())).Tree)), []string{"third/lib/inner/i.h", "third/lib/new.h"})

	top.Git("submodule", "--quiet", "deinit", "--force", "--all")
	equal(t, "not checked out", onDisk(t, top), nestedFiles)
}

func TestSubmodulesComeFromTrustedURLs(t *testing.T) {
	t.Parallel()
	top, lib := nested(t)
	url := serve(t, backend(t))
	untrusted := serve(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("head's URL was used") }))
	foreign := testkit.NewRepo(t).Commit(files{"x": "1"})
	libURL := "../" + filepath.Base(lib.Dir)
	base := top.Git("rev-parse", "HEAD")
	bumped := point(top, "third/lib", lib.Commit(files{"l.h": "2"}), libURL)
	heads := []struct{ sha, name, changed string }{
		{point(top, "third/lib", point(lib, "inner", foreign, untrusted), libURL), "third/lib/inner", "third/lib/inner/"},
		{point(top, "third/lib", foreign, untrusted), "third/lib", "third/lib/"},
		{point(top, "added", foreign, untrusted), "added", "added/"},
	}
	r := fetched(t, url+top.Dir, base, bumped, heads[0].sha, heads[1].sha, heads[2].sha)
	refused(t, errOf(r.Files(t.Context(), treeOf(t, r, base))), `"third/lib"`)
	r.TrustSubmodules(treeOf(t, r, base))
	equal(t, "base", contents(t, r, treeOf(t, r, base)), nestedFiles)
	equal(t, "bumped", must(r.Changed(t.Context(), treeOf(t, r, base), treeOf(t, r, bumped))), []string{"third/lib/l.h"})
	for _, head := range heads {
		id := treeOf(t, r, head.sha)
		refused(t, errOf(r.Files(t.Context(), id)), `submodule "`+head.name+`"`, "exclude:")
		changed := must(r.Changed(t.Context(), treeOf(t, r, bumped), id))
		equal(t, "changed", changed[1], head.changed) // after .gitmodules
	}
	r.Exclude([]string{"added", "third/**"})
	equal(t, "excluded", contents(t, r, treeOf(t, r, heads[2].sha)), files{"k.c": "1"})
}

func TestRemoteRepositoryCannotNameLocalFolder(t *testing.T) {
	t.Parallel()
	top, private := testkit.NewRepo(t), testkit.NewRepo(t)
	sha := point(top, "lib", private.Commit(files{"x": "1"}), private.Dir)
	r := fetched(t, serve(t, backend(t))+top.Dir, sha)
	r.TrustSubmodules(treeOf(t, r, sha))
	mentions(t, errOf(r.Files(t.Context(), treeOf(t, r, sha))), "'file' not allowed")

	r = open(t, clone(t, top).Dir)
	r.TrustSubmodules(treeOf(t, r, sha))
	equal(t, "from a local clone", contents(t, r, treeOf(t, r, sha)), files{"lib/x": "1"})
}

func TestResolveURL(t *testing.T) {
	for _, tc := range [][3]string{
		{"https://host/org/top.git", "../lib.git", "https://host/org/lib.git"},
		{"https://host/org/top/", "./lib", "https://host/org/top/lib"},
		{"https://host/org/top", "../../../../evil/lib", "https://host/evil/lib"},
		{"git@host:org/top.git", "../../other/lib", "git@host:other/lib"},
		{"file:///src/top", "../lib", "file:///src/lib"},
		{"/src/top", "../lib", "/src/lib"},
		{"/src/top", "https://host/lib", "https://host/lib"},
	} {
		equal(t, tc[0]+" + "+tc[1], resolveURL(tc[0], tc[1]), tc[2])
	}
}
