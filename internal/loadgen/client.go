package loadgen

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

var errStalled = errors.New("the stream stalled")

// A client sends requests to one server, over connections that it keeps open.
type client struct {
	transport *http.Transport
	url       string
	header    http.Header
	key       string
	stall     time.Duration
	ids       bool // prompts are token ids

	epoch   time.Time    // times are kept as distances from it
	heard   atomic.Int64 // when any stream last had a token
	streams sync.Pool    // of *stream, for their buffers
}

func newClient(w Workload) (*client, error) {
	target, err := w.url()
	if err != nil {
		return nil, err
	}
	c := &client{
		transport: &http.Transport{
			Proxy:               proxy,
			MaxIdleConnsPerHost: w.streams(),
			// Uvicorn, under vLLM and SGLang, closes a connection that has been
			// idle for 5 s. A request sent just then would fail.
			IdleConnTimeout:        2 * time.Second,
			MaxResponseHeaderBytes: 64 << 10,
			ReadBufferSize:         readSize,
			DisableCompression:     true, // a compressor holds tokens back
		},
		header:  http.Header{"Content-Type": {"application/json"}, "Accept": {"text/event-stream"}, "User-Agent": {"magpie"}},
		key:     w.APIKey,
		stall:   cmp.Or(w.Stall, DefaultStall),
		ids:     !w.words(),
		epoch:   time.Now(),
		streams: sync.Pool{New: func() any { return new(stream) }},
	}
	if w.APIKey != "" {
		c.header.Set("Authorization", "Bearer "+w.APIKey)
	} else if user := target.User; user != nil {
		c.key, _ = user.Password()
		(&http.Request{Header: c.header}).SetBasicAuth(user.Username(), c.key)
	}
	target.User = nil
	c.url = target.String()
	return c, nil
}

// proxy follows the environment, except for this machine. Go already leaves
// loopback out, but not 0.0.0.0, the address that servers print.
func proxy(r *http.Request) (*url.URL, error) {
	if net.ParseIP(r.URL.Hostname()).IsUnspecified() {
		return nil, nil
	}
	return http.ProxyFromEnvironment(r)
}

func (c *client) close() { c.transport.CloseIdleConnections() }

func (c *client) now() time.Duration { return time.Since(c.epoch) }

// send makes one request, and hands a whole answer to complete, which must not
// keep its gaps. The error is one line that is safe to show.
func (c *client) send(ctx context.Context, r request, complete func(answer)) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, c.url, bytes.NewReader(r.body))
	if err != nil {
		return err
	}
	req.Header = c.header

	s := c.streams.Get().(*stream)
	defer c.streams.Put(s)
	w := c.watch(cancel)
	defer w.stop()
	s.reset(r, w)

	err = c.exchange(req, s)
	switch cause := context.Cause(ctx); {
	case err == nil:
		complete(s.answer)
		return nil
	case cause != nil:
		return cause
	}
	return shown{err, c.key}
}

func (c *client) exchange(req *http.Request, s *stream) error {
	// The transport alone follows no redirect, which would take the key elsewhere.
	resp, err := c.transport.RoundTrip(req)
	if err != nil {
		return fmt.Errorf("no answer from the server: %w", err)
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		body, _ := io.ReadAll(io.LimitReader(resp.Body, 16<<10)) // the status is the news
		return fmt.Errorf("HTTP %d: %s", resp.StatusCode, cmp.Or(message(strings.TrimSpace(string(body))), http.StatusText(resp.StatusCode)))
	}
	if err := s.read(resp.Body); err != nil {
		return err
	}
	if c.ids && s.input < s.asked.input {
		return fmt.Errorf("fewer tokens than were sent: the server read %d of a prompt of %d", s.input, s.asked.input)
	}
	return nil
}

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
