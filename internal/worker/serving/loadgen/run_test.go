package loadgen

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/org/magpie-action/internal/config"
	"github.com/org/magpie-action/internal/read/inferencex"
	"github.com/org/magpie-action/internal/testkit"
	"github.com/org/magpie-action/internal/testkit/servetest"
	"github.com/org/magpie-action/internal/usage"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.nofailfile", "true")
	os.Exit(m.Run())
}

// small returns a small workload for a handler, which is served until the test ends.
func small(t *testing.T, handler http.Handler) Workload {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return Workload{BaseURL: server.URL, Model: "stub", Load: config.Load{InputLen: 20, OutputLen: 10, RangeRatio: 1, Prompts: 12, Concurrency: 3}}
}

func mustRun(t *testing.T, w Workload) *inferencex.Result {
	t.Helper()
	r, err := Run(t.Context(), w)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func mustPass(t *testing.T, w Workload) *inferencex.Result {
	t.Helper()
	r := mustRun(t, w)
	if err := r.Fault(); err != nil {
		t.Fatal(err)
	}
	return r
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want an error with %q", err, want)
	}
}

func TestRunCountsTimedRequests(t *testing.T) {
	for name, change := range map[string]func(*Workload){
		"ids":        func(*Workload) {},
		"text":       func(w *Workload) { w.Text = true },
		"chat":       func(w *Workload) { w.Endpoint = "/v1/chat/completions" },
		"base of v1": func(w *Workload) { w.BaseURL += "/v1/" },
		"rate":       func(w *Workload) { w.Rate = 1000 },
	} {
		t.Run(name, func(t *testing.T) {
			stub := &servetest.Server{Gather: 3}
			w := small(t, stub)
			w.Warmups = 5
			change(&w)
			r := mustPass(t, w)

			got := []int{r.Completed, r.TotalInputTokens, r.TotalOutputTokens, stub.Counts().Requests, stub.Counts().Peak}
			if diff := cmp.Diff([]int{12, 240, 120, 17, 3}, got); diff != "" {
				t.Errorf("completed, tokens in and out, requests and peak (-want +got):\n%s", diff)
			}
			if r.RequestThroughput != 12/r.Duration || r.OutputThroughput != 120/r.Duration || r.TotalTokenThroughput != 360/r.Duration {
				t.Errorf("throughputs are not totals over the duration: %+v", r)
			}
			// With a chunk for each token, these follow from the definitions.
			if decode := (r.E2EL.Mean - r.TTFT.Mean) / 9; math.Abs(r.TPOT.Mean-decode) > 1e-5 || math.Abs(r.ITL.Mean-decode) > 1e-5 {
				t.Errorf("mean TPOT is %v and ITL %v, want %v", r.TPOT.Mean, r.ITL.Mean, decode)
			}
			if w.Rate > 0 && r.RequestThroughput > w.Rate {
				t.Errorf("%v requests a second were served, and %v sent", r.RequestThroughput, w.Rate)
			}
		})
	}
}

func TestRunHolds2048Streams(t *testing.T) {
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit); err != nil || limit.Cur < 5000 {
		t.Skip("skipped: both ends of 2,048 connections need a higher ulimit -n")
	}
	stub := &servetest.Server{Gather: 2048}
	w := small(t, stub)
	w.Prompts, w.Concurrency = 2100, 2048
	mustPass(t, w)
	if peak := stub.Counts().Peak; peak != 2048 {
		t.Errorf("the server saw %d streams at once", peak)
	}
}

func TestRunReportsFaults(t *testing.T) {
	for fault, want := range map[servetest.Fault]string{
		servetest.TooMany:    "HTTP 429: too many requests",
		servetest.Internal:   "HTTP 500: the engine is dead",
		servetest.Cut:        "the stream was cut after 5 chunks: unexpected EOF",
		servetest.ErrorEvent: "the stream reported an error: out of memory",
		servetest.NoUsage:    "the stream had no usage block, so its tokens cannot be counted",
		servetest.Short:      "fewer tokens than were asked for: 5 of 10",
	} {
		t.Run(string(fault), func(t *testing.T) {
			r := mustRun(t, small(t, &servetest.Server{Fault: fault, FaultAfter: 11}))
			wantError(t, r.Fault(), "1 of 12 requests failed: "+want)
			if r.TotalOutputTokens != 110 {
				t.Errorf("%d tokens were counted, want those of 11 requests", r.TotalOutputTokens)
			}
		})
	}
}

func TestRunGivesUp(t *testing.T) {
	for _, c := range []struct {
		name    string
		fault   servetest.Fault
		warmups int
		stall   time.Duration
		want    string
	}{
		{"errors", servetest.Internal, 0, 0, "32 of 5000 requests failed, and 4968 more were not sent: HTTP 500"},
		{"stall", servetest.Stall, 0, 20 * time.Millisecond, "1 of 5000 requests failed, and 4999 more were not sent: the stream stalled: no token for 20ms"},
		{"warm-up", servetest.Short, 100, 0, "none of 5000 requests was sent: warm-up failed: fewer tokens"},
	} {
		t.Run(c.name, func(t *testing.T) {
			stub := &servetest.Server{Fault: c.fault}
			w := small(t, stub)
			w.Prompts, w.Concurrency, w.Warmups, w.Stall = 5000, 1, c.warmups, c.stall
			r := mustRun(t, w)
			wantError(t, r.Fault(), c.want)
			if r.Failed != 5000 || r.TTFT != nil || stub.Counts().Requests > maxFailures {
				t.Errorf("got %+v after %d requests", r, stub.Counts().Requests)
			}
		})
	}
}

func TestRunWithNoServer(t *testing.T) {
	w := Workload{BaseURL: "http://" + testkit.DownAddress(), Load: config.Load{InputLen: 1, OutputLen: 1, Prompts: 2}}
	wantError(t, mustRun(t, w).Fault(), "connection refused")
}

func TestPingsDoNotHideAStall(t *testing.T) {
	w := small(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for r.Context().Err() == nil {
			if _, err := io.WriteString(w, ": ping\n\n"); err != nil || http.NewResponseController(w).Flush() != nil {
				return
			}
			time.Sleep(time.Millisecond)
		}
	}))
	w.Stall = 30 * time.Millisecond
	wantError(t, mustRun(t, w).Fault(), "stalled")
}

func TestRunOutlivesClosedConnections(t *testing.T) {
	// The server drops each connection when it is used for a second time.
	type key struct{}
	stub := &servetest.Server{}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Context().Value(key{}).(*atomic.Bool).Swap(true) {
			panic(http.ErrAbortHandler)
		}
		stub.ServeHTTP(w, r)
	}))
	server.Config.ConnContext = func(ctx context.Context, _ net.Conn) context.Context {
		return context.WithValue(ctx, key{}, new(atomic.Bool))
	}
	server.Start()
	defer server.Close()
	mustPass(t, Workload{BaseURL: server.URL, Load: config.Load{InputLen: 4, OutputLen: 4, Prompts: 10, Concurrency: 1}})
}

func TestRunIsCancelled(t *testing.T) {
	for name, rate := range map[string]float64{"streaming": 0, "waiting to send": config.MinRate} {
		t.Run(name, func(t *testing.T) {
			stub := &servetest.Server{Fault: servetest.Stall}
			w := small(t, stub)
			w.Rate = rate
			ctx, cancel := context.WithCancel(t.Context())
			go func() {
				testkit.Eventually(func() bool { return rate > 0 || stub.Counts().Open == 3 })
				cancel()
			}()
			if r, err := Run(ctx, w); r != nil || !errors.Is(err, context.Canceled) {
				t.Errorf("got %v, %v", r, err)
			}
			if !testkit.Eventually(func() bool { return stub.Counts().Open == 0 }) {
				t.Error("streams were left open")
			}
		})
	}
}

func TestHooksBracketTheTimedRequests(t *testing.T) {
	stub := &servetest.Server{}
	w := small(t, stub)
	w.Warmups = 4
	var seen []int
	note := func(context.Context) error {
		seen = append(seen, stub.Counts().Requests)
		return nil
	}
	w.BeforeTiming, w.AfterTiming = note, note
	mustPass(t, w)
	if diff := cmp.Diff([]int{4, 16}, seen); diff != "" {
		t.Errorf("requests at each hook (-want +got):\n%s", diff)
	}

	fail := func(context.Context) error { return errors.New("no profiler") }
	for _, hooks := range [][2]func(context.Context) error{{fail, nil}, {nil, fail}} {
		w.BeforeTiming, w.AfterTiming = hooks[0], hooks[1]
		_, err := Run(t.Context(), w)
		wantError(t, err, "no profiler")
	}

	w = small(t, &servetest.Server{Fault: servetest.Cut})
	w.AfterTiming = fail
	wantError(t, mustRun(t, w).Fault(), "was cut")
}

func TestCredentialsAreSentAndNotShown(t *testing.T) {
	var header atomic.Value
	w := small(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header.Store(r.Header.Get("Authorization"))
		w.WriteHeader(http.StatusUnauthorized)
		fmt.Fprint(w, "\x1b[31mno such key:\nsk-secret", strings.Repeat(" é", 5000))
	}))
	withKey, withUser := w, w
	withKey.APIKey = "sk-secret"
	withUser.BaseURL = strings.Replace(w.BaseURL, "//", "//me:sk-secret@", 1)
	for want, w := range map[string]Workload{"Bearer sk-secret": withKey, "Basic bWU6c2stc2VjcmV0": withUser} {
		cause := mustRun(t, w).Error
		if !strings.HasPrefix(cause, "HTTP 401: no such key: *** é") || len(cause) > 320 || header.Load() != want {
			t.Errorf("sent %q, and the cause is %q", header.Load(), cause)
		}
	}
}

func TestRefusalOfIDsSuggestsText(t *testing.T) {
	w := small(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, `{"detail":[{"type":"string_type","loc":["body","prompt"],"msg":"Input should be a valid string"}]}`, http.StatusUnprocessableEntity)
	}))
	const refusal = "HTTP 422: Input should be a valid string"
	for text, want := range map[bool]string{true: refusal, false: refusal + "; prompts are token ids, so try text_prompts: true"} {
		w.Text = text
		if got := mustRun(t, w).Error; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestRedirectsAreNotFollowed(t *testing.T) {
	stub := &servetest.Server{}
	w := small(t, http.RedirectHandler(small(t, stub).BaseURL+"/v1/completions", http.StatusTemporaryRedirect))
	wantError(t, mustRun(t, w).Fault(), "HTTP 307")
	if n := stub.Counts().Requests; n != 0 {
		t.Errorf("%d requests followed", n)
	}
}

func TestRunRefuses(t *testing.T) {
	for want, change := range map[string]func(*Workload){
		"not a URL":                     func(w *Workload) { w.BaseURL = "localhost:8888" },
		`endpoint is "/generate"`:       func(w *Workload) { w.Endpoint = "/generate" },
		"input length is 0":             func(w *Workload) { w.InputLen = 0 },
		"output length is -1":           func(w *Workload) { w.OutputLen = -1 },
		"number of prompts is 1000001":  func(w *Workload) { w.Prompts = config.MaxPrompts + 1 },
		"concurrency is -2":             func(w *Workload) { w.Concurrency = -2 },
		"range ratio is 1.5":            func(w *Workload) { w.RangeRatio = 1.5 },
		"range ratio is NaN":            func(w *Workload) { w.RangeRatio = math.NaN() },
		"request rate is -1":            func(w *Workload) { w.Rate = -1 },
		"cannot be negative":            func(w *Workload) { w.Stall = -time.Second },
		"control character":             func(w *Workload) { w.APIKey = "key\n" },
		"set a concurrency of at most":  func(w *Workload) { w.Prompts, w.Concurrency = config.MaxPrompts, 0 },
		"tokens: lower the concurrency": func(w *Workload) { w.InputLen, w.Prompts, w.Concurrency = config.MaxInputLen, 64, 64 },
	} {
		w := Workload{BaseURL: "http://" + testkit.DownAddress(), Load: config.Load{InputLen: 1, OutputLen: 1, Prompts: 1}}
		change(&w)
		_, err := Run(t.Context(), w)
		if wantError(t, err, want); !usage.Is(err) {
			t.Errorf("%v is not a usage error", err)
		}
	}
}

func TestRunChecksTheFileLimit(t *testing.T) {
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit); err != nil {
		t.Fatal(err)
	}
	if err := syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: 256, Max: limit.Max}); err != nil {
		t.Fatal(err)
	}
	defer func() { _ = syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit) }()
	_, err := Run(t.Context(), Workload{BaseURL: "http://" + testkit.DownAddress(), Load: config.Load{InputLen: 1, OutputLen: 1, Prompts: 2048}})
	wantError(t, err, "the limit is 256: raise it with ulimit -n")
}
