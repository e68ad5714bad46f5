package analyze_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	wt "github.com/org/magpie-action/internal/testkit/workertest"
	"github.com/org/magpie-action/internal/worker"
	"github.com/org/magpie-action/internal/worker/analyze"
	"github.com/org/magpie-action/report"
)

var files = wt.Files{"time": `[{"unit": "s", "value": 2}]`}

// analyzed takes one kernel with the given keys through every stage.
func analyzed(t *testing.T, keys string, change func(*worker.Task)) (*analyze.Kernel, *report.Report) {
	t.Helper()
	w := wt.New(t, "kernels: [{id: k, type: cpu, "+keys+"}]")
	change(w.Task)
	s := w.Side(files)
	batch := analyze.NewBatch(w.Task, w.Machine, w.Log)
	batch.KeepFiles()
	k, err := batch.Add(t.Context(), w.Task.Kernels[0], s.Named("k"))
	wt.Must(t, err)
	wt.Must(t, batch.Build(t.Context(), k))
	wt.Must(t, batch.Run(t.Context(), k, k.Check, k.Time, k.Profile))
	rep := batch.Report()
	wt.Must(t, batch.Close())
	return k, rep
}

func states(k *analyze.Kernel) string {
	return strings.ToLower(fmt.Sprint(k.Compile.State, " ", k.Correctness.State, " ", k.Performance.State, " ", len(k.Timings)))
}

func TestFaultLandsInItsStage(t *testing.T) {
	for keys, want := range map[string]string{
		"compile_command: touch k, testcase_command: ls k, bench_command: cat time": "success success success 1",
		"compile_command: exit 1, bench_command: cat time":                          "failed skipped skipped 0",
		"testcase_command: exit 1, bench_command: cat time":                         "skipped failed skipped 0",
		"testcase_command: ls, bench_command: exit 1":                               "skipped success failed 0",
		"bench_command: cat time, fail_pattern: unit":                               "skipped failed skipped 0",
		"testcase_command: cat time":                                                "skipped success success 1",
		"testcase_command: echo passed":                                             "skipped success skipped 0",
		"testcase_command: echo passed, bench_output: r.json":                       "skipped success failed 0",
		"testcase_command: ls, prof_command: exit 1":                                "skipped success failed 0",
	} {
		if k, _ := analyzed(t, keys, func(*worker.Task) {}); states(k) != want {
			t.Errorf("%s: got %s, want %s", keys, states(k), want)
		}
	}
}

func TestNoPerfRunsNoBenchmark(t *testing.T) {
	k, _ := analyzed(t, "testcase_command: ls, bench_command: exit 1, prof_command: exit 1", func(task *worker.Task) { task.Analysis.NoPerf = true })
	wt.Match(t, states(k), "skipped success skipped 0")
}

func TestLogsAreKept(t *testing.T) {
	dir := t.TempDir()
	_, rep := analyzed(t, "compile_command: echo built, testcase_command: echo tested, bench_command: cat time, prof_command: echo $MAGPIE_SEED",
		func(task *worker.Task) { task.Results = dir })
	for stage, want := range map[string]string{"compile": "built\n", "testcase": "tested\n", "bench": `\[.*`} {
		data, err := os.ReadFile(filepath.Join(dir, "logs", "0_k."+stage+".log"))
		wt.Must(t, err)
		wt.Match(t, string(data), want)
	}
	wt.Match(t, rep.Kernels[0].HeadLog, `\$ compile_command\nbuilt\n\$ testcase_command\ntested\n\$ bench_command\n.*`)
	wt.Match(t, len(rep.Analyses[0].Profiles), "1")
}
