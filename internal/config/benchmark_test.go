package config

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/org/magpie-action/internal/usage"
)

// benchmark returns a file of one line, whose entry has these keys.
func benchmark(keys string) string { return "benchmark: {" + keys + "}" }

func TestBenchmarkDefaults(t *testing.T) {
	want := Kernel{ID: "sglang", Type: "gpu", Timeout: time.Hour, CompileTimeout: defaultBuildTimeout, Serving: &Serving{
		Framework: SGLang, Model: "m", Precision: "fp8", HealthPath: "/health", ReadyTimeout: 45 * time.Minute,
		Loads: []Load{{Concurrency: 32, Prompts: 320, Warmups: 64, InputLen: 1024, OutputLen: 512, RangeRatio: 0.5}},
		TP:    1, GPUs: 1, Selection: Selection{Auto: true, MinFreeGB: 8},
		MonitorEvery: 2 * time.Second, Profile: true, Gap: Gap{EndPct: 100, TopK: 20},
	}}
	if diff := cmp.Diff([]Kernel{want}, mustParse(t, benchmark("model: m")).Kernels); diff != "" {
		t.Error(diff)
	}
}

func TestWhatServesABenchmark(t *testing.T) {
	for keys, want := range map[string]string{
		"model: m, framework: VLLM, envs: {tp: 8}":                          "vllm, 8 GPUs, profile true, text false, script ",
		"model: m, benchmark_script: atom_mi355x.sh":                        "atom, 1 GPUs, profile true, text true, script ",
		"model: m, benchmark_script: dsr1_fp8_mi300x.sh":                    "sglang, 1 GPUs, profile true, text false, script dsr1_fp8_mi300x.sh",
		"model: m, framework: llama_cpp":                                    "llama.cpp, 0 GPUs, profile false, text true, script ",
		"server_command: s, text_prompts: true, gpu_selection: {count: 2}":  "openai, 2 GPUs, profile false, text true, script ",
		"framework: vllm, server_command: s":                                "vllm, 1 GPUs, profile false, text false, script ",
		"framework: vllm, envs: {TP: 8, BENCHMARK_BASE_URL: 'http://h:1/'}": "vllm, 0 GPUs, profile false, text false, script ",
	} {
		k := mustParse(t, benchmark(keys)).Kernels[0]
		s := k.Serving
		got := fmt.Sprintf("%s, %d GPUs, profile %v, text %v, script %s", s.Framework, s.GPUs, s.Profile, s.Loads[0].Text, s.Script)
		if got != want || k.OnGPU() != (s.GPUs > 0) {
			t.Errorf("%s\ngot  %s\nwant %s", keys, got, want)
		}
	}
}

func TestMatrixMakesLoads(t *testing.T) {
	f := mustParse(t, benchmark("model: m, envs: {ISL: 8, OSL: 2, CONC: 99, RANDOM_RANGE_RATIO: 1}, matrix: {conc: [1, 4], REQUEST_RATE: [inf, 0.5]}"))
	load := func(name string, conc int, rate float64) Load {
		return Load{Name: name, Concurrency: conc, Prompts: 10 * conc, Warmups: 2 * conc, InputLen: 8, OutputLen: 2, RangeRatio: 1, Rate: rate}
	}
	want := []Load{
		load("CONC=1,REQUEST_RATE=inf", 1, 0), load("CONC=1,REQUEST_RATE=0.5", 1, 0.5),
		load("CONC=4,REQUEST_RATE=inf", 4, 0), load("CONC=4,REQUEST_RATE=0.5", 4, 0.5),
	}
	if diff := cmp.Diff(want, f.Kernels[0].Serving.Loads); diff != "" {
		t.Error(diff)
	}
}

func TestBenchmarkProblems(t *testing.T) {
	for text, want := range map[string]string{
		benchmark("framework: vllm"):   "has no model",
		benchmark("framework: openai"): "has no server",
		benchmark("model: m, framework: vllm, benchmark_script: sglang_mi300x.sh"):    "it launches sglang",
		benchmark("server_command: s, benchmark_script: mine.sh"):                     "both start a server",
		benchmark("server_command: [[a], [b]]"):                                       "several commands",
		benchmark("envs: {BENCHMARK_BASE_URL: 'h:8000'}"):                             "write a URL",
		benchmark("model: m, envs: {conc: 1, CONC: 2}"):                               "CONC is set twice",
		benchmark("model: m, matrix: {conc: [1], CONC: [2]}"):                         "CONC is in matrix twice",
		benchmark("model: m, matrix: {TP: [1, 2]}"):                                   "cannot vary TP",
		benchmark("model: m, envs: {CONC: 0}"):                                        "from 1 to 65536",
		benchmark("model: m, envs: {RANDOM_RANGE_RATIO: 1.5}"):                        "at most 1",
		benchmark("model: m, envs: {REQUEST_RATE: 0}"):                                "above zero, or inf",
		benchmark("model: m, envs: {MAGPIE_BENCHMARK_ENDPOINT: /v1/embeddings}"):      "use /v1/completions",
		benchmark("model: m, envs: {EXTRA_SGLANG_ARGS: --port=1}"):                    "set PORT",
		benchmark("model: m, envs: {RUN_EVAL: true}"):                                 "lm-eval is not supported",
		benchmark("model: m, timeout_seconds: 0"):                                     "above zero",
		benchmark("model: m, gap_analysis: {trace_start_pct: 60, trace_end_pct: 50}"): "from 60% to 50%",
		"benchmarks: [{model: a}, {model: b}]":                                        "give each its own id",
		"{benchmark: {model: m}, gate: {serving: {max_starts: 4}}}":                   "add report_only",
	} {
		if _, err := Parse("m.yaml", []byte(text)); usage.Is(err) {
			mistake{text, 1, want}.check(t, err.Error())
		} else {
			t.Errorf("%s: got %v, want a usage error with: %s", text, err, want)
		}
	}
}

func TestBenchmarkWarnings(t *testing.T) {
	for keys, want := range map[string]string{
		"envs: {EXTRA_SGLANG_ARGS: --x}":                        "use EXTRA_VLLM_ARGS",
		"envs: {EXTRA_VLLM_ARGS: -tp 4}":                        "set TP in its place",
		"envs: {MAX_MODEL_LEN: 2048}, matrix: {ISL: [8, 2000]}": "may take 2512 tokens",
		"envs: {GPU_MEM_UTIL: 0.9}":                             "has no effect",
		"server_lifecycle: {enabled: true}":                     "no server is kept",
	} {
		text := benchmark("model: m, framework: vllm, " + keys)
		mistake{text, 1, want}.check(t, strings.Join(mustParse(t, text).Warnings, "\n"))
	}
}
