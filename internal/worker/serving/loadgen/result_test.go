package loadgen

import (
	"encoding/json"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/tidwall/gjson"
	"gonum.org/v1/gonum/stat"
	"pgregory.net/rapid"

	"github.com/org/magpie-action/internal/read/harness"
	"github.com/org/magpie-action/internal/read/inferencex"
	"github.com/org/magpie-action/internal/testkit/servetest"
)

// nearly allows for the width of a histogram's buckets, and for a nanosecond.
var nearly = cmpopts.EquateApprox(0.00025, 1e-6)

func TestHistogramMatchesSorting(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var h histogram
		var ms []float64
		for _, ns := range rapid.SliceOfN(rapid.Int64Range(0, int64(24*time.Hour)), 1, 300).Draw(t, "times") {
			h.add(time.Duration(ns))
			ms = append(ms, float64(ns)/1e6)
		}
		slices.Sort(ms)
		quantile := func(q float64) float64 {
			rank := q * float64(len(ms)-1)
			below, above := ms[int(rank)], ms[int(math.Ceil(rank))]
			return below + (above-below)*(rank-math.Floor(rank))
		}
		want := &inferencex.Latency{Mean: stat.Mean(ms, nil), Median: quantile(0.5), P99: quantile(0.99)}
		if len(ms) > 1 {
			want.Std = stat.PopStdDev(ms, nil)
		}
		if diff := cmp.Diff(want, h.latency(), nearly); diff != "" {
			t.Fatalf("(-want +got):\n%s", diff)
		}
	})
}

// saved returns a result's JSON, having checked that it reads back the same.
func saved(t *testing.T, r *inferencex.Result) []byte {
	t.Helper()
	data, err := json.MarshalIndent(r, "", " ")
	if err != nil {
		t.Fatal(err)
	}
	back := new(inferencex.Result)
	if err := json.Unmarshal(data, back); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(r, back); diff != "" {
		t.Errorf("read back (-want +got):\n%s", diff)
	}
	return data
}

func TestResultIsInferenceXs(t *testing.T) {
	w := small(t, &servetest.Server{})
	r := mustPass(t, w)
	data := saved(t, r)

	want := []string{
		"date", "backend", "model_id", "tokenizer_id", "best_of", "num_prompts", "request_rate", "burstiness", "max_concurrency",
		"duration", "completed", "failed", "total_input_tokens", "total_output_tokens",
		"request_throughput", "output_throughput", "total_token_throughput", "request_goodput:",
	}
	for _, name := range []string{"ttft", "tpot", "itl", "e2el"} {
		want = append(want, "mean_"+name+"_ms", "median_"+name+"_ms", "std_"+name+"_ms", "p99_"+name+"_ms")
	}
	var got []string
	for key := range gjson.ParseBytes(data).ForEach {
		got = append(got, key.Str)
	}
	if diff := cmp.Diff(want, got); diff != "" || gjson.GetBytes(data, "request_rate").Raw != `"inf"` {
		t.Errorf("keys (-want +got):\n%s\n%s", diff, data)
	}

	read, err := harness.Read(data, harness.Options{})
	if err != nil {
		t.Fatal(err)
	}
	if m := read.Measurements[0]; m.Metric != "output_throughput" || m.Value != r.OutputThroughput || !m.Gates {
		t.Errorf("magpie parse reads %+v", m)
	}

	w.Rate, w.Concurrency = 2500.5, 0
	if got := gjson.GetBytes(saved(t, mustPass(t, w)), "[request_rate,max_concurrency]").Raw; got != "[2500.5,null]" {
		t.Errorf("the rate and concurrency are %s", got)
	}
}

func TestResultLeavesOutWhatWasNotMeasured(t *testing.T) {
	w := small(t, &servetest.Server{})
	w.OutputLen = 1
	if data := saved(t, mustPass(t, w)); gjson.GetBytes(data, "[*_tpot_ms,*_itl_ms]").Raw != "[]" || !gjson.GetBytes(data, "*_ttft_ms").Exists() {
		t.Errorf("answers of one token give\n%s", data)
	}

	data := saved(t, mustRun(t, small(t, &servetest.Server{Fault: servetest.NoUsage})))
	if gjson.GetBytes(data, "[*_ms,*_throughput]").Raw != "[]" {
		t.Errorf("a failed run gives\n%s", data)
	}
	if read, err := harness.Read(data, harness.Options{}); err == nil && len(read.Failed) == 0 {
		t.Errorf("magpie parse reads a failed run as %+v", read)
	}
}
