package main

import (
	"context"
	"fmt"
	"math"
	"os"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/org/magpie-action/internal/config"
	"github.com/org/magpie-action/internal/worker/serving/loadgen"
)

const (
	realModel = "real"
	// maxNoise is the most noise within which agreement rules out a modest error.
	maxNoise = 0.25
)

// A figure is one of a result's.
type figure struct {
	name string
	of   func(run) float64
}

var (
	requestFigures = []figure{
		{"Requests a second", func(r run) float64 { return r.RequestThroughput }},
		{"Mean TTFT, ms", func(r run) float64 { return r.TTFT.Mean }},
		{"Median ITL, ms", func(r run) float64 { return r.ITL.Median }},
		{"Mean E2EL, ms", func(r run) float64 { return r.E2EL.Mean }},
	}
	tokenFigures = []figure{
		{"Output tokens a second", func(r run) float64 { return r.OutputThroughput }},
		{"Mean TPOT, ms", func(r run) float64 { return r.TPOT.Mean }},
	}
)

var endpoints = []struct {
	path    string
	figures []figure
}{
	// Here llama-server puts usage in a chunk that has a choice. vLLM's client
	// misses it and tokenizes the text again, so its token counts are estimates.
	{"/v1/completions", requestFigures},
	{"/v1/chat/completions", append(requestFigures, tokenFigures...)},
}

func agreement(ctx context.Context, v *vllm) (met bool, err error) {
	if _, err := os.Stat(*model); err != nil {
		return false, fmt.Errorf("%w: examples/llama-server/get_model.py makes a model", err)
	}
	// One thread leaves a CPU for the client. With no cache, the chat template
	// that all prompts begin with costs the same every time.
	s, err := serve(ctx, []string{"OMP_NUM_THREADS=1", "MKL_NUM_THREADS=1"}, *llamaServer, "--model", *model, "--alias", realModel, "--threads", "1", "--parallel", "2",
		"--ctx-size", "1024", "--cache-ram", "0", "--no-cache-prompt")
	if err != nil {
		return false, err
	}
	defer s.stop()

	// Equal clients then miss some bound in 1% of runs.
	alpha := 0.01 / float64(len(endpoints[0].figures)+len(endpoints[1].figures))
	fmt.Println("| Endpoint | Figure | Magpie | vLLM's client | Difference | Noise | |\n|---|---|---|---|---|---|---|")
	met = true
	for i, e := range endpoints {
		w := loadgen.Workload{
			BaseURL: s.url,
			Model:   realModel,
			Seed:    uint64(i) << 20,
			Load:    config.Load{Endpoint: e.path, Text: true, InputLen: 8, OutputLen: 10, RangeRatio: 1, Prompts: 4, Concurrency: 2},
		}
		if _, err := ours(ctx, w); err != nil { // to warm the server
			return false, err
		}
		magpie, other, err := pairs(ctx, v, w, *realPairs)
		if err != nil {
			return false, err
		}
		for _, f := range e.figures {
			a, b := each(magpie, f.of), each(other, f.of)
			difference, noise := pairedDifference(a, b, alpha)
			agrees := math.Abs(difference) <= noise
			verdict := outcome(agrees)
			if agrees && noise > maxNoise {
				verdict += ", in much noise"
			}
			fmt.Printf("| `%s` | %s | %s | %s | %+.1f%% | ±%.1f%% | %s |\n", e.path, f.name, spread(a), spread(b), 100*difference, 100*noise, verdict)
			met = met && agrees
		}
	}
	return met, nil
}

// pairedDifference returns the mean log ratio of a to b, and how far from zero
// noise alone takes it in all but alpha of runs, by Student's t.
func pairedDifference(a, b []float64, alpha float64) (difference, noise float64) {
	ratios := make([]float64, len(a))
	for i := range a {
		ratios[i] = math.Log(a[i] / b[i])
	}
	mean, std := stat.MeanStdDev(ratios, nil)
	n := float64(len(ratios))
	return mean, distuv.StudentsT{Sigma: 1, Nu: n - 1}.Quantile(1-alpha/2) * stat.StdErr(std, n)
}

func spread(values []float64) string {
	mean, std := stat.MeanStdDev(values, nil)
	return fmt.Sprintf("%.4g ± %.0f%%", mean, 100*std/mean)
}
