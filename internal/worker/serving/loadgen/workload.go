// Package loadgen drives an OpenAI-compatible server with streaming requests and
// measures its throughput and latency, as vLLM's client defines them.
//
// Fill a [Workload], call [Run], and ask the [Result] for its [Result.Fault]
// before using a figure. Starting the server is the caller's job, and so is
// comparing results.
package loadgen

import (
	"cmp"
	"context"
	"net/url"
	"strings"
	"time"
	"unicode"

	"github.com/org/magpie-action/internal/usage"
)

// Limits of a workload.
const (
	MaxPrompts     = 1_000_000 // also of warm-up requests
	MaxConcurrency = 65_536
	MaxInputLen    = 1 << 24
	MaxOutputLen   = 1 << 20
	MinRate        = 0.001
	// maxInFlight bounds the tokens of all open requests together, and so the
	// memory that their prompts and timings take: under 8 bytes a token.
	maxInFlight = 1 << 28
)

// DefaultStall leaves room for a kernel that is compiled on its first use.
const DefaultStall = 5 * time.Minute

// A Workload is one set of requests, and the server to send them to.
type Workload struct {
	BaseURL  string
	Endpoint string // "" is /v1/completions; one that ends in /chat/completions gets chat requests
	Model    string
	APIKey   string // sent as a bearer token

	InputLen, OutputLen int // tokens
	// RangeRatio R draws each length evenly from floor(R × length) to the
	// length, as InferenceX does: 1 fixes it, and 0 starts from one token.
	RangeRatio float64

	Prompts     int     // timed requests
	Concurrency int     // most requests in flight; 0 is no limit
	Warmups     int     // requests before the timed ones, sent without regard to Rate
	Rate        float64 // Poisson arrivals a second; 0 is all at once
	Seed        uint64  // decides prompts, lengths and arrivals

	// Stall is the longest silence of a stream; 0 is [DefaultStall]. A request
	// may wait longer for its first token while the server is serving others.
	Stall time.Duration

	// Text sends words in place of token ids, for servers that refuse ids and
	// for llama.cpp, which fails a request whose answer is not valid UTF-8. Chat
	// requests always hold words.
	Text bool

	// BeforeTiming runs after warm-up and AfterTiming after the last request,
	// both off the clock. Either may be nil.
	BeforeTiming, AfterTiming func(context.Context) error
}

// Validate returns a usage error for a workload that [Run] would refuse.
func (w Workload) Validate() error {
	if _, err := w.url(); err != nil {
		return err
	}
	for _, n := range []struct {
		name             string
		value, low, high int
	}{
		{"the input length", w.InputLen, 1, MaxInputLen},
		{"the output length", w.OutputLen, 1, MaxOutputLen},
		{"the number of prompts", w.Prompts, 1, MaxPrompts},
		{"the number of warm-up requests", w.Warmups, 0, MaxPrompts},
		{"the concurrency", w.Concurrency, 0, MaxConcurrency},
	} {
		if n.value < n.low || n.value > n.high {
			return usage.Errorf("%s is %d: use %d to %d", n.name, n.value, n.low, n.high)
		}
	}
	switch streams := w.streams(); {
	case !(w.RangeRatio >= 0 && w.RangeRatio <= 1):
		return usage.Errorf("the range ratio is %v: use 0 to 1, where 1 fixes the lengths", w.RangeRatio)
	case w.Rate != 0 && !(w.Rate >= MinRate):
		return usage.Errorf("the request rate is %v: use at least %v a second", w.Rate, MinRate)
	case w.Stall < 0:
		return usage.Errorf("the longest silence is %v: it cannot be negative", w.Stall)
	case strings.ContainsFunc(w.APIKey, unicode.IsControl):
		return usage.Errorf("the API key holds a control character, such as a line break")
	case streams > MaxConcurrency:
		return usage.Errorf("%d requests could be in flight: set a concurrency of at most %d", streams, MaxConcurrency)
	case streams*(w.InputLen+w.OutputLen) > maxInFlight:
		return usage.Errorf("%d requests in flight of %d tokens each are over the limit of %d tokens: lower the concurrency",
			streams, w.InputLen+w.OutputLen, maxInFlight)
	}
	return nil
}

// streams is the most requests that can be open at once.
func (w Workload) streams() int {
	requests := max(w.Prompts, w.Warmups)
	return min(cmp.Or(w.Concurrency, requests), requests)
}

func (w Workload) chat() bool {
	return strings.HasSuffix(strings.TrimRight(w.Endpoint, "/"), "chat/completions")
}

func (w Workload) words() bool { return w.Text || w.chat() }

// url joins the base and the endpoint. OpenAI's clients take a base that ends
// in /v1 and vLLM's takes one that does not, so both are understood.
func (w Workload) url() (*url.URL, error) {
	base, err := url.Parse(w.BaseURL)
	if err != nil || base.Hostname() == "" || base.Scheme != "http" && base.Scheme != "https" {
		// The value is not shown, for it may hold a password.
		return nil, usage.Errorf("the server's address is not a URL such as http://127.0.0.1:8888")
	}
	endpoint := "/" + strings.Trim(cmp.Or(w.Endpoint, "/v1/completions"), "/")
	if !strings.HasSuffix(endpoint, "/completions") {
		return nil, usage.Errorf("the endpoint is %q: use /v1/completions or /v1/chat/completions", w.Endpoint)
	}
	base.Path, base.RawPath = strings.TrimRight(base.Path, "/"), ""
	if strings.HasPrefix(endpoint, "/v1/") {
		base.Path = strings.TrimSuffix(base.Path, "/v1")
	}
	base.Path += endpoint
	return base, nil
}
