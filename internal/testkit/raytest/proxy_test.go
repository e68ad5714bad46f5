package raytest_test

import (
	"bytes"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/org/magpie-action/internal/testkit/raytest"
)

// A tamper handles a request on its way to Ray, which forward would answer.
type tamper func(w http.ResponseWriter, r *http.Request, forward http.Handler)

// newProxy returns a server, not yet started, that stands in front of the
// cluster's dashboard. It handles one request at a time.
func newProxy(t testing.TB, c *raytest.Cluster, handle tamper) *httptest.Server {
	t.Helper()
	target, err := url.Parse(c.Address)
	if err != nil {
		t.Fatal(err)
	}
	forward := httputil.NewSingleHostReverseProxy(target)
	forward.ErrorLog = log.New(io.Discard, "", 0)
	var mu sync.Mutex
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		handle(w, r, forward)
	}))
	server.Config.ErrorLog = forward.ErrorLog
	t.Cleanup(server.Close)
	return server
}

// proxy starts such a server, and returns its address.
func proxy(t testing.TB, c *raytest.Cluster, handle tamper) string {
	t.Helper()
	server := newProxy(t, c, handle)
	server.Start()
	return server.URL
}

// step names what a request is for.
func step(r *http.Request) string {
	switch path := r.URL.Path; {
	case r.Method == http.MethodPut:
		return "upload"
	case strings.HasPrefix(path, "/api/packages/"):
		return "probe"
	case r.Method == http.MethodPost && path == "/api/jobs/":
		return "submit"
	case strings.Contains(path, "/logs"):
		return "log"
	case r.Method == http.MethodGet && strings.HasPrefix(path, "/api/jobs/magpie-"):
		return "poll"
	}
	return "other"
}

// peek returns a request's body, and leaves it to be read again.
func peek(t testing.TB, r *http.Request) []byte {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		t.Error(err)
	}
	replace(r, body)
	return body
}

func replace(r *http.Request, body []byte) {
	r.Body, r.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
}
