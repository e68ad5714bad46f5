package main

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/org/magpie-action/internal/config"
	"github.com/org/magpie-action/internal/sampler/stats"
	"github.com/org/magpie-action/internal/testkit/servetest"
	"github.com/org/magpie-action/internal/worker/serving/loadgen"
)

func stubWorkload(s *server, prompts, concurrency, outputLen int) loadgen.Workload {
	return loadgen.Workload{
		BaseURL: s.url,
		Model:   "stub",
		Load:    config.Load{Endpoint: "/v1/completions", InputLen: 1024, OutputLen: outputLen, RangeRatio: 1, Prompts: prompts, Concurrency: concurrency},
	}
}

// A pace is how the stub streams, and what is asked of it.
type pace struct {
	name, delay                     string
	prompts, concurrency, outputLen int
	bound                           float64 // least ratio; 0 is none
}

var paces = []pace{
	{"As fast as it can, 32 streams", "", 320, 32, 512, 10},
	// Here each token is a packet, and the kernel's work is much of the cost.
	{"A token each 20 ms, 256 streams", "20ms", 256, 256, 128, 0},
}

func cost(ctx context.Context, v *vllm) (met bool, err error) {
	fmt.Println("| Stub | Magpie, tokens a CPU-second | vLLM's client | Ratio | Bound |\n|---|---|---|---|---|")
	met = true
	for _, p := range paces {
		magpie, other, err := p.measure(ctx, v)
		if err != nil {
			return false, err
		}
		bound, enough := "none", magpie/other >= p.bound
		if p.bound > 0 {
			bound = fmt.Sprintf("%.0f×, %s", p.bound, outcome(enough))
		}
		fmt.Printf("| %s | %.0f | %.0f | %.1f× | %s |\n", p.name, magpie, other, magpie/other, bound)
		met = met && enough
	}
	return met, nil
}

// measure returns each client's median tokens for a CPU-second.
func (p pace) measure(ctx context.Context, v *vllm) (magpie, other float64, err error) {
	s, err := serve(ctx, []string{"STUB_TOKEN_DELAY=" + p.delay}, stub)
	if err != nil {
		return 0, 0, err
	}
	defer s.stop()
	a, b, err := pairs(ctx, v, stubWorkload(s, p.prompts, p.concurrency, p.outputLen), *costPairs)
	if err != nil {
		return 0, 0, err
	}
	return stats.Median(each(a, run.tokensPerCPUSecond)), stats.Median(each(b, run.tokensPerCPUSecond)), nil
}

// streams sends two waves of requests to a stub that paces its tokens, and takes
// the stub's word for how many were open at once.
func streams(ctx context.Context, _ *vllm) (met bool, err error) {
	const wanted, delay = 2048, "50ms"
	s, err := serve(ctx, []string{"STUB_TOKEN_DELAY=" + delay}, stub)
	if err != nil {
		return false, err
	}
	defer s.stop()
	r, err := ours(ctx, stubWorkload(s, 2*wanted, wanted, 64))
	if err != nil {
		return false, err
	}
	body, err := s.get("/counts")
	if err != nil {
		return false, err
	}
	var counts servetest.Counts
	if err := json.Unmarshal(body, &counts); err != nil {
		return false, err
	}
	met = counts.Peak >= wanted
	fmt.Printf("| Streams open at once | Completed | Tokens a second | Median ITL, with %s between tokens | Share of one CPU | Bound |\n|---|---|---|---|---|---|\n", delay)
	fmt.Printf("| %d | %d of %d | %.0f | %.1f ms | %.0f%% | %d, %s |\n",
		counts.Peak, r.Completed, r.Prompts, r.OutputThroughput, r.ITL.Median, 100*r.cpu/r.Duration, wanted, outcome(met))
	return met, nil
}
