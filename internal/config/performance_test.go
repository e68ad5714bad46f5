package config

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func TestPerformanceFillsInFromTheFramework(t *testing.T) {
	framework, err := ParseFramework("config.yaml", []byte(`
performance:
  timeout_seconds: 90
  rocprof_compute: {metric_blocks: ["2", 17], profile_args: [--no-roof]}
  ncu: {args: [--set, full], kernel_filter: gemm}
  metrix: {num_replays: 3}`))
	if err != nil {
		t.Fatal(err)
	}
	f := mustParse(t, `
kernel: {testcase_command: ./t}
performance:
  rocprof_compute: {profile_args: [], analyze_args: ["--normal-unit per_kernel", "-x 'a b' \"$HOME/c d\""]}
  ncu: {kernel_filter: softmax}`)
	want := Performance{
		Timeout:        90 * time.Second,
		NCU:            Profiler{Args: []string{"--set", "full"}, KernelFilter: "softmax"},
		RocprofCompute: Profiler{Args: []string{}, Metrics: []string{"2", "17"}, AnalyzeArgs: []string{"--normal-unit", "per_kernel", "-x", "a b", "$HOME/c d"}},
		Metrix:         Profiler{Replays: 3}, // which only in a kernel file selects metrix
	}
	if diff := cmp.Diff(want, framework.Inherit(f.Inherit(f.Kernels[0])).Performance); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	if got := mustParse(t, "performance: {metrix: {profile: quick}}").Performance.Backend; got != "metrix" {
		t.Errorf("the backend is %q", got)
	}
}

func TestBadPerformanceIsRefused(t *testing.T) {
	for block, want := range map[string]string{
		"backend: nsys":                   "use ncu, rocprofv3",
		"timeout_seconds: 0":              "number of seconds",
		"ncu: {kernel_filter: '('}":       "kernel_filter",
		`rocprofv3: {args: ["--x 'a b"]}`: "check its quotes",
	} {
		if _, err := Parse("k.yaml", []byte("performance: {"+block+"}")); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", block, err)
		}
	}
}
