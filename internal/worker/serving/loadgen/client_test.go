package loadgen

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"testing"
	"testing/synctest"
	"time"
)

// TestProxy runs itself again, because Go reads the proxy's variables only once.
// It makes no connection.
func TestProxy(t *testing.T) {
	const address = "http://proxy.invalid:3128"
	if os.Getenv("HTTP_PROXY") != address {
		cmd := exec.Command(os.Args[0], "-test.run=^TestProxy$")
		cmd.Env = []string{"HTTP_PROXY=" + address}
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		return
	}
	for host, want := range map[string]bool{"127.0.0.1:1": false, "localhost:1": false, "[::1]:1": false, "0.0.0.0:1": false, "server.invalid": true} {
		if got, err := proxy(&http.Request{URL: &url.URL{Scheme: "http", Host: host}}); err != nil || (got != nil) != want {
			t.Errorf("the proxy for %s is %v, %v", host, got, err)
		}
	}
}

func TestWatchTellsAQueueFromAStall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := &client{stall: time.Minute, epoch: time.Now()}
		start := func() (*watch, func() bool) {
			ctx, cancel := context.WithCancelCause(t.Context())
			w := c.watch(cancel)
			t.Cleanup(w.stop)
			return w, func() bool { return errors.Is(context.Cause(ctx), errStalled) }
		}
		busy, busyStalled := start()
		stuck, stuckStalled := start()
		_, queuedStalled := start()

		time.Sleep(time.Second)
		stuck.token(stuck.elapsed())
		for range 10 {
			time.Sleep(50 * time.Second)
			busy.token(busy.elapsed())
		}
		if busyStalled() || queuedStalled() || !stuckStalled() {
			t.Errorf("stalled: busy %v, queued %v, stuck %v", busyStalled(), queuedStalled(), stuckStalled())
		}
		time.Sleep(61 * time.Second)
		if !busyStalled() || !queuedStalled() {
			t.Errorf("stalled once all is silent: busy %v, queued %v", busyStalled(), queuedStalled())
		}
	})
}
