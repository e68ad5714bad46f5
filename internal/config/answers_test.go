package config

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/org/magpie-action/internal/read/tensor"
)

func TestAnswersInherit(t *testing.T) {
	f := mustParse(t, kernel("atol: 0", "outputs: [a.npy, {path: q.bin, dtype: I8, atol: 1}]")+"correctness: {atol: 2, rtol: 1e-3}")
	framework, err := ParseFramework("c.yaml", []byte("correctness: {rtol: 0.5, equal_nan: true}"))
	if err != nil {
		t.Fatal(err)
	}
	a := framework.Inherit(f.Inherit(f.Kernels[0])).Answers
	want := []tensor.Tolerance{{Abs: new(0.0), Rel: new(1e-3)}, {Abs: new(1.0), Rel: new(1e-3), Integer: 1}}
	if diff := cmp.Diff(want, []tensor.Tolerance{a.Tolerance(a.Outputs[0]), a.Tolerance(a.Outputs[1])}); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	if !a.AllowsNaN() || !a.Compares() || a.Outputs[1].DType != "int8" {
		t.Errorf("got %+v", a)
	}
}

func TestAnswersProblems(t *testing.T) {
	for line, want := range map[string]string{
		"outputs: out.bin":                              "{path: out.bin, dtype: fp32}",
		"outputs: {dtype: fp32}":                        "has no path",
		"outputs: {path: a.bin, dtype: fp8}":            "fp8_e4m3fn",
		"outputs: {path: a.npy, atoll: 1}":              "did you mean atol",
		"outputs: {path: a.safetensors, dtype: fp32}":   "remove dtype",
		"outputs: [" + repeat(101, "%d.npy", ",") + "]": "limit of 100",
		"atol: -1": "zero or more",
		"rtol: 1":  "output of zeros",
		"type: py\n    bench_target: {module: m}":                   "no callable",
		"type: py\n    bench_target: {module: a/m.py, callable: f}": "as Python's import would",
	} {
		if _, err := Parse("m.yaml", []byte(kernel(line))); !strings.Contains(fmt.Sprint(err), want) || strings.Contains(fmt.Sprint(err), "\n") {
			t.Errorf("%.50s: got %v, want only %q", line, err, want)
		}
	}
}

func TestUsesRunner(t *testing.T) {
	const target = "bench_target: {module: m, callable: f}"
	for text, want := range map[string]bool{
		"kernel: {type: pytorch, source_files: m.py}":                                          true,
		"kernel: {type: triton, source_files: m.py}":                                           true,
		"kernel: {type: triton, " + target + "}":                                               true,
		"kernel: {type: triton, testcase_command: t}\nlatency: {" + target + "}":               true,
		"kernel: {type: pytorch, source_files: m.py, testcase_command: t}":                     false,
		"kernel: {type: pytorch, source_files: m.py, bench_command: b}":                        false,
		"kernel: {type: hip, testcase_command: t}\nlatency: {" + target + "}":                  false,
		"kernel: {type: triton, testcase_command: t}\nlatency: {method: none, " + target + "}": false,
	} {
		f := mustParse(t, text)
		if k := f.Inherit(f.Kernels[0]); k.UsesRunner() != want {
			t.Errorf("%s: got %t", text, !want)
		}
	}
}

func TestLatencyIsPartOfTheEntry(t *testing.T) {
	const entry = "kernel: {type: pytorch, source_files: m.py}\n"
	f := mustParse(t, entry+"latency: {rep_ms: 30, warmup_iters: 0, pythonpath: lib, timeout_seconds: 9, bench_target: {callable: f}}")
	want := Latency{RepMillis: 30, WarmupIters: new(0), PythonPath: []string{"lib"}, Timeout: 9 * time.Second, Target: &BenchTarget{Callable: "f"}}
	if diff := cmp.Diff(want, f.Inherit(f.Kernels[0]).Python.Latency); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	if got := fmt.Sprint(ChangedKeys(mustParse(t, entry), f, "kernel")); got != "[bench_target latency]" {
		t.Errorf("changed keys are %s", got)
	}
}
