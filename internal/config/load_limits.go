package config

import (
	"cmp"
	"fmt"
	"strings"
)

// Limits of a load.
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

// Validate returns why the load cannot be sent, or nil.
func (l Load) Validate() error {
	if !strings.HasSuffix(l.Path(), "/completions") {
		return fmt.Errorf("the endpoint is %q: use /v1/completions or /v1/chat/completions", l.Endpoint)
	}
	for _, n := range []struct {
		name             string
		value, low, high int
	}{
		{"the input length", l.InputLen, 1, MaxInputLen},
		{"the output length", l.OutputLen, 1, MaxOutputLen},
		{"the number of prompts", l.Prompts, 1, MaxPrompts},
		{"the number of warm-up requests", l.Warmups, 0, MaxPrompts},
		{"the concurrency", l.Concurrency, 0, MaxConcurrency},
	} {
		if n.value < n.low || n.value > n.high {
			return fmt.Errorf("%s is %d: use %d to %d", n.name, n.value, n.low, n.high)
		}
	}
	switch streams := l.Streams(); {
	case !(l.RangeRatio >= 0 && l.RangeRatio <= 1):
		return fmt.Errorf("the range ratio is %v: use 0 to 1, where 1 fixes the lengths", l.RangeRatio)
	case l.Rate != 0 && !(l.Rate >= MinRate):
		return fmt.Errorf("the request rate is %v: use at least %v a second", l.Rate, MinRate)
	case streams > MaxConcurrency:
		return fmt.Errorf("%d requests could be in flight: set a concurrency of at most %d", streams, MaxConcurrency)
	case streams*(l.InputLen+l.OutputLen) > maxInFlight:
		return fmt.Errorf("%d requests in flight of %d tokens each are over the limit of %d tokens: lower the concurrency",
			streams, l.InputLen+l.OutputLen, maxInFlight)
	}
	return nil
}

// Streams returns the most requests that can be open at once.
func (l Load) Streams() int {
	requests := max(l.Prompts, l.Warmups)
	return min(cmp.Or(l.Concurrency, requests), requests)
}

// Path returns the endpoint with one slash in front and none behind.
func (l Load) Path() string { return "/" + strings.Trim(cmp.Or(l.Endpoint, "/v1/completions"), "/") }
