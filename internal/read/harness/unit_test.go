package harness

import (
	"math"
	"testing"
)

func TestParseUnit(t *testing.T) {
	for _, tc := range []struct {
		text, unit string
		scale      float64
		known      bool
	}{
		{"us", "s", 1e-6, true}, {"µs", "s", 1e-6, true}, {"μs", "s", 1e-6, true}, {" Milliseconds ", "s", 1e-3, true},
		{"nsecond", "s", 1e-9, true}, {"ns/op", "s", 1e-9, true}, {"ms per token", "s", 1e-3, true}, {"min", "s", 60, true},
		{"KiB", "B", 1024, true}, {"Kbyte", "B", 1000, true}, {"Megabytes", "B", 1e6, true}, {"B/op", "B", 1, true},
		{"tflops", "TFLOP/s", 1, true}, {"GFLOPS/s", "GFLOP/s", 1, true}, {"gb/s", "GB/s", 1, true}, {"Gb/s", "Gb/s", 1, true},
		{"tokens/sec", "tok/s", 1, true}, {"items_per_second", "items/s", 1, true}, {"qps", "req/s", 1, true},
		{"", "", 1, false}, {"cycles", "cycles", 1, false}, {"allocs/op", "allocs/op", 1, false}, {"ms/s", "ms/s", 1, false},
	} {
		if unit, scale, known := ParseUnit(tc.text); unit != tc.unit || scale != tc.scale || known != tc.known {
			t.Errorf("ParseUnit(%q) = %q, %v, %v; want %q, %v, %v", tc.text, unit, scale, known, tc.unit, tc.scale, tc.known)
		}
	}
}

func TestConvert(t *testing.T) {
	for _, tc := range []struct {
		from, to string
		want     float64 // of 2; 0 if the units do not convert
	}{
		{"GB/s", "MB/s", 2000}, {"GiB/s", "B/s", 2 << 30}, {"GFLOPS", "TFLOP/s", 0.002}, {"req/s", "requests/min", 120},
		{"ms", "us", 2000}, {"cycles", "cycles", 2}, {"GB/s", "TFLOPS", 0}, {"Gb/s", "GB/s", 0}, {"ms", "", 0},
	} {
		if got, ok := Convert(2, tc.from, tc.to); ok != (tc.want != 0) || ok && math.Abs(got/tc.want-1) > 1e-12 {
			t.Errorf("Convert(2, %q, %q) = %v, %v; want %v", tc.from, tc.to, got, ok, tc.want)
		}
	}
}

func TestUseUnitsOf(t *testing.T) {
	base := mustRead(t, `[{"name": "a", "unit": "GB/s", "value": 1}, {"name": "b", "metric": "m", "unit": "ms", "value": 1}]`, Options{})
	head := mustRead(t, `[{"name": "a", "unit": "MB/s", "value": 990}, {"name": "b", "metric": "m", "unit": "qps", "value": 5}]`, Options{})
	head.UseUnitsOf(base)
	if a, b := head.Measurements[0], head.Measurements[1]; a.Value != 0.99 || a.Unit != "GB/s" || b.Value != 5 || b.Unit != "req/s" {
		t.Errorf("got %+v and %+v", a, b)
	}
}

// A rate that is taken for a time, or a time for a rate, turns a verdict over.
func TestDirectionOfColumns(t *testing.T) {
	for want, names := range map[Direction][]string{
		Lower: {
			"us", "fwd_ms", "elapsed_s", "wall_s", "total_sec", "time/ms", "Time / s", "mean ms/op", "ms per token",
			"Time_(ms)", "fwd (Time / ms)", "fwd (ms / token)", "fwd (Latency in us)", "fwd (Time per call (us))",
			"latency_sec", "median_s", "fwd_seconds", "time_per_token_s", "cublas_us", "fwd (in sec)", "sec_per_iter",
		},
		Higher: {
			"gb_s", "avg_gb_s", "mean_tok_s", "tokens_sec", "avg GB/s", "median tokens/s", "tokens / sec", "mean_items_per_second",
			"fwd (Tokens / sec)", "fwd (tokens per second)", "fwd (Bandwidth GB/s)", "fwd (GB/s (higher is better))",
			"Throughput (per sec)", "Requests (Per Second)", "updates/s", "Mpixels/s", "rows per minute", "Throughput (K/s)",
		},
		"": {
			"fwd_s", "total_s", "S", "flops", "time/iter", "fwd (ms / TFLOPS)", "fwd (Time (ms) or Bandwidth (GB/s))",
			"updates_sec", "avg_txn_second", "ops_ms", "fwd (updates a second)", "second stage", "ns/day", "speed (ns/day)",
			"misses/s", "widgets/s", "Errors (per sec)", "dropped_packets_per_sec", "failed (req/s)", "Page faults (1/s)",
		},
	} {
		for _, name := range names {
			if _, unit := headerUnit(name); lookupUnit(unit).directionOf(name) != want {
				t.Errorf("%q has the unit %q, want one for which %q is better", name, unit, want)
			}
		}
	}
}
