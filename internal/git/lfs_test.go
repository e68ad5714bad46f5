package git

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/org/magpie-action/internal/testkit"
)

const (
	lfsAttributes = "*.bin filter=lfs -text\n"
	weights       = "the real weights"
)

var (
	weightsOID     = fmt.Sprintf("%x", sha256.Sum256([]byte(weights)))
	weightsPointer = fmt.Sprintf("%soid sha256:%s\nsize %d\n", pointerVersion, weightsOID, len(weights))
	weightsPath    = filepath.Join(".git/lfs/objects", weightsOID[:2], weightsOID[2:4], weightsOID)
)

func TestLFSFromLocalStore(t *testing.T) {
	t.Parallel()
	src := testkit.NewRepo(t)
	src.Commit(files{"d/.gitattributes": lfsAttributes, "d/w.bin": weightsPointer, "d/raw.bin": weights, "example.bin": weightsPointer})
	// The attributes that count are those of the tree that is read.
	check(os.Remove(src.Dir + "/d/.gitattributes"))
	r := open(t, src.Dir)
	id := treeOf(t, r, "HEAD")
	refused(t, errOf(r.Files(t.Context(), id)), `"d/w.bin"`, "exclude:")
	refused(t, errOf(open(t, src.Dir, "PATH="+t.TempDir()).Files(t.Context(), id)), "git-lfs is not installed")
	src.Write(files{weightsPath: strings.ToUpper(weights)})
	refused(t, errOf(r.Files(t.Context(), id)), `"d/w.bin"`)
	r.Exclude([]string{"d/w.bin"})
	equal(t, "excluded", len(contents(t, r, id)), 2)

	r.Exclude(nil)
	src.Write(files{weightsPath: weights})
	equal(t, "contents", contents(t, r, id), files{"d/w.bin": weights, "d/raw.bin": weights, "example.bin": weightsPointer})
	equal(t, "blob", must(r.Files(t.Context(), id))[2].Blob, src.Git("rev-parse", "HEAD:d/raw.bin"))
}

func TestLFSInWorkingTree(t *testing.T) {
	t.Parallel()
	testkit.Tool(t, "git-lfs")
	src := testkit.NewRepo(t)
	src.Git("lfs", "install", "--local", "--skip-repo")
	src.Commit(files{".gitattributes": lfsAttributes, "a.bin": weights, "b.bin": "old"})
	equal(t, "what git holds", src.Git("show", "HEAD:a.bin")+"\n", weightsPointer)
	src.Write(files{"b.bin": "new"})
	equal(t, "working tree", onDisk(t, src), files{"a.bin": weights, "b.bin": "new"})
}

func TestLFSDownload(t *testing.T) {
	t.Parallel()
	testkit.Tool(t, "git-lfs")
	src := testkit.NewRepo(t)
	base := src.Commit(files{".gitattributes": lfsAttributes, "w.bin": weightsPointer})
	untrusted := serve(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("head's .lfsconfig was used") }))
	head := src.Commit(files{".lfsconfig": "[lfs]\nurl = " + untrusted + "\n"})
	lost := src.Commit(files{"lost.bin": strings.Replace(weightsPointer, weightsOID, strings.Repeat("1", 64), 1)})
	src.Write(files{weightsPath: weights})
	git := backend(t)
	url := serve(t, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		switch {
		case strings.HasSuffix(req.URL.Path, "/info/lfs/objects/batch"):
			w.Header().Set("Content-Type", "application/vnd.git-lfs+json")
			fmt.Fprintf(w, `{"objects": [{"oid": %q, "size": %d, "actions": {"download": {"href": "http://%s/weights"}}}]}`, weightsOID, len(weights), req.Host)
		case req.URL.Path == "/weights":
			fmt.Fprint(w, weights)
		default:
			git.ServeHTTP(w, req)
		}
	}))
	for _, from := range []string{url + src.Dir, src.Dir} {
		r := fetched(t, from, base, head, lost)
		r.TrustSubmodules(treeOf(t, r, base))
		equal(t, "from "+from, contents(t, r, treeOf(t, r, head)), files{"w.bin": weights})
		if from == src.Dir {
			mentions(t, errOf(r.Files(t.Context(), treeOf(t, r, lost))), `"lost.bin"`, "exclude:")
		}
	}
}
