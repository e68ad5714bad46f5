package hold

import (
	"context"
	"math"
	"strings"
	"testing"

	"github.com/org/magpie-action/internal/config"
	wt "github.com/org/magpie-action/internal/testkit/workertest"
	"github.com/org/magpie-action/internal/tree"
	"github.com/org/magpie-action/internal/worker"
	"github.com/org/magpie-action/report"
)

func entry(t *testing.T, text string) config.Kernel {
	t.Helper()
	f, err := config.Parse("magpie.yaml", []byte(text))
	wt.Must(t, err)
	return f.Inherit(f.Kernels[0])
}

func kernelWith(t *testing.T, keys string) config.Kernel {
	t.Helper()
	return entry(t, "kernel: {id: k, type: cpu, "+keys+"}")
}

func TestWhichEditsAreHeld(t *testing.T) {
	const usual = "testcase_command: test, bench_command: bench"
	for keys, want := range map[string]edit{
		usual + ", paths: [src], timeout: 1h, working_dir: ./": noEdit,
		usual + ", matrix: {N: [1, 2]}, compile_command: make": noEdit,
		"bench_command: bench":                                 testEdit,
		"testcase_command: other, bench_command: bench":        testEdit,
		usual + ", env: {N: 1}":                                settingEdit,
		usual + ", cpus: 1":                                    settingEdit,
		usual + ", working_dir: elsewhere":                     settingEdit,
		"testcase_command: test, bench_command: bench -n 1":    workEdit,
		"testcase_command: test":                               workEdit,
		usual + ", bench_format: wall":                         workEdit,
		usual + ", bench_output: old.json":                     workEdit,
	} {
		head := kernelWith(t, keys)
		if got := editOf(heldEntry(kernelWith(t, usual), head), head); got != want {
			t.Errorf("%s: got %d, want %d", keys, got, want)
		}
	}
	for keys, want := range map[string]edit{
		"model: big, health_path: /up, stall_timeout: 1m": noEdit,
		"model: big, matrix: {CONC: [1, 32]}":             noEdit,
		"model: small":                                    settingEdit,
		"model: big, envs: {OSL: 1}":                      settingEdit,
	} {
		head := entry(t, "benchmark: {framework: vllm, "+keys+"}")
		if got := editOf(heldEntry(entry(t, "benchmark: {framework: vllm, model: big}"), head), head); got != want {
			t.Errorf("%s: got %d, want %d", keys, got, want)
		}
	}
}

func TestAModelThatHeadStopsListingIsHeld(t *testing.T) {
	const keys = "kernel: {type: pytorch, testcase_command: test, source_files: "
	for sources, want := range map[string]string{"[]": "norm.py", "[norm.cu, norm.py]": "norm.py", "[moved.py]": "moved.py"} {
		held := heldEntry(entry(t, keys+"[norm.py]}"), entry(t, keys+sources+"}"))
		if got := strings.Join(held.SourceFiles, " "); got != want {
			t.Errorf("%s: got %q, want %q", sources, got, want)
		}
	}
}

func TestWhichFilesAreScripts(t *testing.T) {
	changed := []string{"README.md", "k/bench_gemm.cu", "k/gemm.cu", "k/gemm_test.go", "k/run.py", "k/sizes.txt", "other/bench.c", "tools/time.py"}
	for keys, want := range map[string]string{
		"paths: [k/gemm.cu], working_dir: k, bench_command: python run.py --sizes=sizes.txt":       "k/run.py k/sizes.txt",
		"paths: [k/gemm.cu], working_dir: k, bench_command: 'python ${MAGPIE_ROOT}/tools/time.py'": "tools/time.py",
		"paths: [k/gemm.cu], bench_command: python -m tools.time":                                  "tools/time.py",
		"paths: [k/gemm.cu], bench_command: run, env: {SIZES: k/sizes.txt}":                        "k/sizes.txt",
		"paths: [k/gemm.cu], bench_command: run, testcase_command: python k/run.py":                "",
		"paths: [k/**], bench_command: run":                                                        "k/bench_gemm.cu k/gemm_test.go",
	} {
		if got := strings.Join(scriptsOf(kernelWith(t, keys), changed), " "); got != want {
			t.Errorf("%s: got %q, want %q", keys, got, want)
		}
	}
}

func TestBothComparisonsShareTheFalseAlarmRate(t *testing.T) {
	plain, edited := kernelWith(t, "bench_command: bench"), kernelWith(t, "bench_command: bench, env: {N: 1}")
	task := &worker.Task{Gate: config.DefaultGate(), Kernels: []worker.Kernel{{Base: plain, Head: &plain}, {Base: plain, Head: &edited}}}
	h, err := New(t.Context(), task, Change{Files: []string{"k.c"}, Reached: func(config.Kernel, config.Command) []string { return nil }})
	wt.Must(t, err)
	spent := task.Gate.FalseAlarmRate
	wt.Must(t, h.Run(t.Context(), &report.Report{}, nil, func(_ context.Context, held *worker.Task, _ tree.Source) (*report.Report, error) {
		spent += held.Gate.FalseAlarmRate
		return &report.Report{}, nil
	}))
	if want := config.DefaultGate().FalseAlarmRate; math.Abs(spent-want) > 1e-12 || task.Gate.FalseAlarmRate >= want {
		t.Errorf("the first got %v, and both %v", task.Gate.FalseAlarmRate, spent)
	}
}

func TestMixedTreeTakesOnlyTheScriptsThatBothHave(t *testing.T) {
	trees := wt.Trees{"base": {"bench": "old", "gone": "old", "k": "old"}, "head": {"bench": "new", "k": "new", "more": "new"}}
	files, err := mixedTrees{Source: trees, id: "mixed", own: "head", other: "base", files: []string{"bench", "gone", "more"}}.Files(t.Context(), "mixed")
	wt.Must(t, err)
	var got []string
	for _, f := range files {
		got = append(got, f.Path+f.Blob)
	}
	wt.Match(t, got, `\[bench=old k=new more=new\]`)
}

func TestHeldCasesHideNoneThatBlock(t *testing.T) {
	for verdicts, want := range map[[2]report.Verdict]string{
		{report.Improvement, report.OK}:          "improvement",
		{report.Improvement, report.Regression}:  "regression held",
		{report.OK, report.Inconclusive}:         "inconclusive held",
		{report.Regression, report.Inconclusive}: "regression",
		{report.Regression, report.Regression}:   "regression",
		{report.Regression, report.Removed}:      "regression removed held",
		{report.Removed, report.Regression}:      "removed regression held",
	} {
		rep := &report.Report{Cases: []report.Case{{Kernel: "k", Verdict: verdicts[0]}}}
		(&kernel{head: config.Kernel{ID: "k"}}).addCases(rep, []report.Case{{Kernel: "k", Verdict: verdicts[1]}})
		var got []string
		for _, c := range rep.Cases {
			if got = append(got, string(c.Verdict)); c.Held {
				got = append(got, "held")
			}
		}
		wt.Match(t, strings.Join(got, " "), want)
	}
}

func TestWhatAGoBenchmarkMayUse(t *testing.T) {
	const file = "package k\nimport \"testing\"\n//go:embed big\nvar data string\nfunc TestMain(m *testing.M) { a() }\nfunc Testdata() { b() }\nfunc TestK(t *testing.T) { c() }\n"
	for word, matters := range map[string]bool{"big": true, "a()": true, "b()": true, `"testing"`: true, "c()": false} {
		edited := strings.Replace(file, word, word[:1]+"x"+word[1:], 1)
		if got := withoutUnitTests(edited) != withoutUnitTests(file); got != matters {
			t.Errorf("%s: got %v", word, got)
		}
	}
	wt.Match(t, withoutUnitTests("package k\nimport \"os\"\nfunc ExampleK() {}"), "")
	for keys, want := range map[string]bool{
		"bench_command: go test -bench .":                     false,
		"bench_command: go test -bench ., bench_format: wall": true,
		"testcase_command: go test":                           true,
	} {
		if got := (edits{"k_test.go": false}).changeWork(kernelWith(t, keys), []string{"k_test.go"}); got != want {
			t.Errorf("%s: got %v", keys, got)
		}
	}
}
