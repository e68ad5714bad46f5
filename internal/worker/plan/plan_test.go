package plan_test

import (
	"fmt"
	"slices"
	"testing"

	wt "github.com/org/magpie-action/internal/testkit/workertest"
	"github.com/org/magpie-action/internal/worker"
	"github.com/org/magpie-action/internal/worker/build"
	"github.com/org/magpie-action/internal/worker/outputs"
	"github.com/org/magpie-action/internal/worker/plan"
	"github.com/org/magpie-action/internal/worker/side"
)

func planned(t *testing.T, w *wt.Worker) *plan.Comparison {
	t.Helper()
	c := &plan.Comparison{Planner: plan.Planner{Machine: w.Machine, Log: w.Log, Gate: w.Task.Gate}}
	for which, s := range w.Sides(nil, nil) {
		c.Builders[which] = build.New(s, w.Log)
	}
	wt.Must(t, c.Add(t.Context(), w.Task.Kernels...))
	t.Cleanup(func() { wt.Must(t, c.Close()) })
	return c
}

// runners names the types of head's runners, in order.
func runners(k *plan.Kernel) (types []string) {
	for _, r := range k.Runners(side.Head) {
		if checked, ok := r.(*outputs.Runner); ok {
			r = checked.Runner
		}
		types = append(types, fmt.Sprintf("%T", r)[1:])
	}
	return types
}

func TestEachKindOfEntryGetsItsRunner(t *testing.T) {
	c := planned(t, wt.New(t, `
kernels:
  - {id: both, type: cpu, testcase_command: test, bench_command: bench}
  - {id: test, type: cpu, testcase_command: test}
  - {id: torch, type: pytorch, source_files: [k.py]}
  - {id: compiled, type: hip, compile_command: make, bench_format: resources}
benchmarks:
  llm: {framework: vllm, model: m}`))
	var got []string
	for _, k := range c.Kernels {
		got = append(got, fmt.Sprint(runners(k), k.TimesTestcase()))
	}
	want := []string{"[runner.Command runner.Command] false", "[runner.Command] true", "[python.Runner] false", "[explain.Runner] false", "[serving.Server] false"}
	if !slices.Equal(got, want) || len(c.Servers()) != 1 || len(c.ToMeasure()) != 5 || len(c.Specs()) != 5 {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestTestcaseRunsOnceForWhatItDependsOn(t *testing.T) {
	for keys, want := range map[string]int{
		"testcase_command: test, bench_command: bench $M $N":    1,
		"testcase_command: test $M, bench_command: bench $M $N": 2,
		"testcase_command: test, bench_command: bench $M":       3, // both may read N from the environment
	} {
		k := planned(t, wt.New(t, "kernels: [{id: k, type: cpu, matrix: {M: [1, 2], N: [1, 2, 3]}, "+keys+"}]")).Kernels[0]
		if got := len(k.Runners(side.Head)) - 6; got != want {
			t.Errorf("%s: got %d testcases, want %d", keys, got, want)
		}
	}
}

func TestCellsPairWhateverTheOrderOfAxes(t *testing.T) {
	w := wt.New(t, `
kernels:
  - {id: k, type: cpu, bench_command: bench, matrix: {M: [1], N: [2, 3]}}
  - {id: old, type: cpu, bench_command: bench, matrix: {N: [1, 2], M: [1]}}`)
	w.Task.Kernels = []worker.Kernel{{Base: w.Task.Kernels[1].Base, Head: w.Task.Kernels[0].Head}}
	var got []string
	for _, c := range planned(t, w).Kernels[0].Measure.Commands {
		got = append(got, fmt.Sprint(c.Name, " ", c.Sides[side.Base] != nil, c.Sides[side.Head] != nil))
	}
	wt.Match(t, got, `\[M=1,N=2 true true M=1,N=3 false true N=1,M=1 false false\]`)
}

func TestSeedsAreFreshOnlyWhereOutputsAreCompared(t *testing.T) {
	c := planned(t, wt.New(t, `
kernels:
  - {id: a, type: cpu, bench_command: bench}
  - {id: b, type: cpu, bench_command: bench, outputs: [y.npy]}
  - {id: c, type: cpu, bench_command: bench, outputs: [y.npy], compare_outputs: false}`))
	for i, want := range []bool{false, true, false} {
		if got := c.Kernels[i].Measure.Commands[0].Seeds.Fresh; got != want {
			t.Errorf("kernel %d: Fresh is %v", i, got)
		}
	}
}

func TestOnlyHeadsBadEntryIsRefused(t *testing.T) {
	w := wt.New(t, `kernels: [{id: k, type: cpu, bench_command: bench}]`)
	w.Task.Kernels[0].Base.WorkingDir = "/usr"
	c := planned(t, w)
	wt.Match(t, c.Kernels[0].Measure.Fault[side.Base], ".*outside the repository.*")
	bad := w.Task.Kernels[0].Base
	wt.Match(t, c.Add(t.Context(), worker.Kernel{Base: *w.Task.Kernels[0].Head, Head: &bad}), "kernel k: .*outside the repository.*")
}

func TestBuildsReachTheReport(t *testing.T) {
	w := wt.New(t, `kernels: [{id: k, type: cpu, compile_command: 'echo in $MAGPIE_ROOT/k.c; test -z "$BREAK"', bench_command: bench}]`)
	w.Task.Head.Env = map[string]string{"BREAK": "1"}
	c := planned(t, w)
	wt.Must(t, c.Builders.Build(t.Context()))
	wt.Must(t, c.NoteBuilds())
	k := c.Kernels[0]
	found, err := k.Measure.Outcome(t.Context(), w.Log)
	wt.Must(t, err)
	wt.Match(t, wt.Cases(found.Cases), "k failed build did not build.*")
	info, err := k.Explain(t.Context(), found)
	wt.Must(t, err)
	wt.Match(t, info.HeadLog, `\$ compile_command\nin k.c\n`)
}
