package forge

import (
	"encoding/json"
	"testing"

	"github.com/org/magpie-action/internal/testkit/githubtest"
)

func TestCanWrite(t *testing.T) {
	f := newFixture(t)
	for _, level := range []string{"admin", "write", "read", "none"} {
		f.server.Grant(level+"-user", level)
	}
	for login, want := range map[string]bool{"admin-user": true, "write-user": true, "read-user": false, "none-user": false, "stranger": false} {
		if got, err := f.CanWrite(t.Context(), login); got != want || err != nil {
			t.Errorf("CanWrite(%s) = %v, %v", login, got, err)
		}
	}
	f.server.Inject(githubtest.Fault{Status: 500})
	if got, err := f.CanWrite(t.Context(), "admin-user"); got || err == nil {
		t.Errorf("with the API down, CanWrite = %v, %v", got, err)
	}
}

func TestFork(t *testing.T) {
	for head, want := range map[string]bool{`{"id": 1, "fork": true}`: false, `{"id": 2}`: true, `null`: true} {
		var p Pull
		must(t, json.Unmarshal([]byte(`{"base": {"repo": {"id": 1}}, "head": {"repo": `+head+`}}`), &p))
		if p.Fork() != want {
			t.Errorf("with head.repo %s, Fork() = %v", head, p.Fork())
		}
	}
}

func TestQueuedPull(t *testing.T) {
	for ref, want := range map[string]int{
		"refs/heads/gh-readonly-queue/main/pr-104-0a1b2c":             104,
		"refs/heads/gh-readonly-queue/release/pr-7-abc/pr-12-0a1b2c3": 12,
		"refs/heads/pr-3-abc": 0,
	} {
		if got := QueuedPull(ref); got != want {
			t.Errorf("QueuedPull(%s) = %d, want %d", ref, got, want)
		}
	}
}
