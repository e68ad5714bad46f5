package loadgen

import (
	"bytes"
	"cmp"
	"context"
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

// A client sends requests to one server, over connections that it keeps open.
type client struct {
	transport *http.Transport
	url       string
	header    http.Header
	key       string
	stall     time.Duration

	epoch   time.Time    // times are kept as distances from it
	heard   atomic.Int64 // when any stream last had a token
	streams sync.Pool    // of *stream, for their buffers
}

func newClient(w Workload) (*client, error) {
	target, err := w.url()
	if err != nil {
		return nil, err
	}
	// A connection for each stream, as vLLM's client has: HTTP/2 would share one.
	var protocols http.Protocols
	protocols.SetHTTP1(true)
	c := &client{
		transport: &http.Transport{
			Protocols:           &protocols,
			Proxy:               proxy,
			MaxIdleConnsPerHost: w.Streams(),
			// An idle connection ties up one of llama.cpp's few threads.
			IdleConnTimeout:        2 * time.Second,
			MaxResponseHeaderBytes: 64 << 10,
			ReadBufferSize:         readSize,
			DisableCompression:     true, // a compressor holds tokens back
		},
		header:  http.Header{"Content-Type": {"application/json"}, "Accept": {"text/event-stream"}, "User-Agent": {"magpie"}},
		key:     w.APIKey,
		stall:   cmp.Or(w.Stall, DefaultStall),
		epoch:   time.Now(),
		streams: sync.Pool{New: func() any { return new(stream) }},
	}
	// A server may close a connection after a stream without saying so. With this
	// key, which is not sent, a request that meets a closed one tries a new one.
	c.header["Idempotency-Key"] = nil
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
	case cause != nil:
		return cause
	case err != nil:
		return shown{err: err, secret: c.key, ids: r.exact}
	}
	complete(s.answer)
	return nil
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
	return s.read(resp.Body)
}
