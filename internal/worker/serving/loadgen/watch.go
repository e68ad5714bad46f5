package loadgen

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"
)

var errStalled = errors.New("the stream stalled")

// A watch cancels a request that has been silent for too long. It wakes once
// for each stall period, which costs less than moving a deadline for each token.
type watch struct {
	client *client
	sent   time.Duration
	heard  atomic.Int64 // when this stream last had a token; 0 before the first

	mu    sync.Mutex
	timer *time.Timer // nil once stopped
}

func (c *client) watch(cancel context.CancelCauseFunc) *watch {
	w := &watch{client: c, sent: c.now()}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.timer = time.AfterFunc(c.stall, func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		if left := w.silentSince() + c.stall - c.now(); left <= 0 {
			cancel(fmt.Errorf("%w: no token for %v", errStalled, c.stall))
		} else if w.timer != nil {
			w.timer.Reset(left)
		}
	})
	return w
}

func (w *watch) silentSince() time.Duration {
	if heard := w.heard.Load(); heard != 0 {
		return time.Duration(heard)
	}
	// It may be in the server's queue, behind requests that are being served.
	return max(w.sent, time.Duration(w.client.heard.Load()))
}

// elapsed is the time since the request was sent.
func (w *watch) elapsed() time.Duration { return w.client.now() - w.sent }

// token notes that one came, at the given time since the request was sent.
func (w *watch) token(elapsed time.Duration) {
	w.heard.Store(int64(w.sent + elapsed))
	w.client.heard.Store(int64(w.sent + elapsed))
}

func (w *watch) stop() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.timer.Stop()
	w.timer = nil
}
