package git

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/org/magpie-action/internal/testkit"
)

// backend serves the repositories of this machine by their paths.
func backend(t *testing.T) http.Handler {
	env := append([]string{"GIT_PROJECT_ROOT=/", "GIT_HTTP_EXPORT_ALL=1"}, testkit.GitEnv...)
	return &cgi.Handler{Path: testkit.Tool(t, "git"), Args: []string{"http-backend"}, Env: env}
}

func serve(t *testing.T, h http.Handler) string {
	server := httptest.NewServer(h)
	t.Cleanup(server.Close)
	return server.URL
}

func TestFetchWithToken(t *testing.T) {
	t.Parallel()
	const token = "ghs_0123456789secret"
	encoded := base64.StdEncoding.EncodeToString([]byte("x-access-token:" + token))
	src := testkit.NewRepo(t)
	sha := src.Commit(files{"a": "1"})
	src.Git("tag", "v1")
	git := backend(t)
	url := serve(t, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		switch _, got, _ := req.BasicAuth(); {
		case strings.HasPrefix(req.URL.Path, "/echo"):
			http.Error(w, fmt.Sprint("refused ", got, " ", req.Header.Get("Authorization")), http.StatusForbidden)
		case got != token:
			w.Header().Set("WWW-Authenticate", "Basic")
			w.WriteHeader(http.StatusUnauthorized)
		default:
			git.ServeHTTP(w, req)
		}
	}))
	dir := t.TempDir()
	anonymous := must(InitBare(t.Context(), dir, append([]string{"GIT_ASKPASS=", "SSH_ASKPASS="}, testkit.GitEnv...)))
	defer anonymous.Close()
	mentions(t, anonymous.Fetch(t.Context(), url+src.Dir, 1, sha), "needs credentials")

	r := open(t, dir, "GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=http."+url+"/.extraheader", "GIT_CONFIG_VALUE_0=Authorization: Basic "+encoded)
	check(r.Fetch(t.Context(), url+src.Dir, 1, sha, "main:refs/heads/target"))
	equal(t, "contents", contents(t, r, treeOf(t, r, "target")), files{"a": "1"})
	refused(t, errOf(r.Resolve(t.Context(), "v1")), "unknown ref")
	refused(t, r.Fetch(t.Context(), url+src.Dir, 1, "nope"), "nope")
	check(anonymous.Fetch(t.Context(), strings.Replace(url, "://", "://me:"+token+"@", 1)+src.Dir, 1, sha))
	for path := range fingerprint(dir) {
		if data := string(must(os.ReadFile(path))); strings.Contains(data, encoded) || strings.Contains(data, token) {
			t.Errorf("%s holds the token", path)
		}
	}

	err := r.Fetch(t.Context(), strings.Replace(url, "://", "://me:hunter2@", 1)+"/echo", 1, sha)
	mentions(t, err, "refused *** Basic ***")
	if strings.Contains(err.Error(), "hunter2") {
		t.Errorf("the error has the URL's password: %v", err)
	}
}

func TestCancelEndsFetch(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	hungUp := make(chan struct{})
	url := serve(t, http.HandlerFunc(func(_ http.ResponseWriter, req *http.Request) {
		cancel()
		<-req.Context().Done()
		close(hungUp)
	}))
	if err := open(t, testkit.NewRepo(t).Dir).Fetch(ctx, url, 1, "main"); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v, want it cancelled", err)
	}
	<-hungUp // so git's HTTP helper has ended too
}

func TestPartialCloneFetchesOnce(t *testing.T) {
	t.Parallel()
	src := testkit.NewRepo(t)
	src.Git("config", "uploadpack.allowFilter", "true")
	want := files{"top": "0", "d/a": "1", "d/b": "2", "d/c": "3"}
	src.Write(files{"data/big": "4"})
	src.Commit(want)
	copied := clone(t, src, "--filter=blob:none", "--sparse")
	packs := func() int { return len(must(os.ReadDir(copied.Dir + "/.git/objects/pack"))) }
	before := packs() // two packs: the clone's and the checkout's
	r := open(t, copied.Dir, "GIT_NO_LAZY_FETCH=0")
	r.Exclude([]string{"data"})
	equal(t, "contents", contents(t, r, must(r.WorkingTree(t.Context())).Tree), want)
	equal(t, "files of packs", packs(), before/2*3)
	equal(t, "blobs still absent", strings.Count(copied.Git("rev-list", "--objects", "--missing=print", "HEAD"), "?"), 1)
}
