package amd

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/tidwall/gjson"

	"github.com/org/magpie-action/internal/config"
	"github.com/org/magpie-action/internal/read/inferencex"
	"github.com/org/magpie-action/report"
)

// benchmarkKeys are those of AMD's Magpie.
const benchmarkKeys = `success framework model workspace_dir execution_time profiling_enabled errors top_bottlenecks
	tracelens_analysis gap_analysis gpu_monitor
	throughput.request_throughput throughput.output_throughput throughput.total_token_throughput throughput.completed_requests
	throughput.total_input_tokens throughput.total_output_tokens throughput.duration_seconds
	latency.ttft.mean_ms latency.tpot.median_ms latency.itl.p99_ms latency.e2el.std_ms
	kernel_summary.0.name kernel_summary.0.time_ms kernel_summary.0.percent kernel_summary.0.calls`

func TestBenchmarkReportKeepsItsFixture(t *testing.T) {
	l := &inferencex.Latency{Mean: 2, Median: 1.5, Std: 0.5, P99: 4}
	result, err := json.Marshal(inferencex.Result{
		Prompts: 4, Completed: 4, Duration: 2, TotalInputTokens: 64, TotalOutputTokens: 16,
		RequestThroughput: 2, OutputThroughput: 8, TotalTokenThroughput: 40, TTFT: l, TPOT: l, ITL: l, E2EL: l,
	})
	if err != nil {
		t.Fatal(err)
	}
	rep := &report.Report{Mode: "benchmark", Verdict: report.Pass, Seconds: 30, Kernels: []report.Kernel{{ID: "vllm", Serving: &report.Serving{
		Loads:       []report.Load{{Name: "CONC=2", Result: result}},
		GapAnalysis: json.RawMessage(`{"top_kernels": [{"name": "gemm", "calls": 3, "self_cuda_total_us": 1500, "pct_total": 60}]}`),
	}}}}
	dir := t.TempDir()
	files, err := BenchmarkFiles(dir, &config.Kernel{Serving: &config.Serving{Framework: "vllm", Model: "org/model", Profile: true}}, rep)
	if err != nil {
		t.Fatal(err)
	}
	got := strings.ReplaceAll(string(files[BenchmarkFile]), dir, "/results/benchmark_vllm_20260102_030405") + "\n"
	for _, key := range strings.Fields(benchmarkKeys) {
		if !gjson.Get(got, key).Exists() {
			t.Errorf("%s is missing", key)
		}
	}
	const fixture = "testdata/v1/" + BenchmarkFile
	if *update {
		_ = os.WriteFile(fixture, []byte(got), 0o644)
	}
	want, err := os.ReadFile(fixture)
	if diff := cmp.Diff(string(want), got); err != nil || diff != "" {
		t.Errorf("%v (-fixture +now):\n%s", err, diff)
	}
}
