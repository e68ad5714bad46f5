package amd

import (
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/tidwall/gjson"

	"github.com/org/magpie-action/report"
)

var update = flag.Bool("update", false, "rewrite the fixtures")

func TestWorkspacesDoNotCollide(t *testing.T) {
	t.Chdir(t.TempDir())
	now := time.Date(2026, 1, 2, 3, 4, 59, 0, time.Local)
	for _, want := range []string{"analyze____a-b_20260102_030459", "analyze____a-b_20260102_030500"} {
		dir, err := Workspace("out/new", "analyze_../a-b", now)
		if _, statErr := os.Stat(dir); err != nil || statErr != nil || !filepath.IsAbs(dir) || !strings.HasSuffix(dir, "/out/new/"+want) {
			t.Errorf("got %s, %v, want %s", dir, err, want)
		}
	}
	if _, err := Workspace(".", strings.Repeat("é", 300), now); err != nil {
		t.Errorf("a long id: %v", err)
	}
}

func sample(mode string) *report.Report {
	passed, skipped := report.Stage{State: report.StageSuccess}, report.Stage{State: report.StageSkipped, Reason: "an earlier stage failed"}
	rep := &report.Report{
		Mode: mode, Verdict: report.Failed, Workspace: "/results/run_20260102_030405",
		Nodes: []report.Node{{Host: "bench-1", GPUs: []string{"AMD Instinct MI300X"}}},
		Cases: []report.Case{{Kernel: "tiled", Name: "N=8", Metric: "time", Unit: "s", Head: new(0.001)}},
		Analyses: []report.Analysis{
			{Kernel: "tiled", Type: "hip", Compile: passed, Correctness: passed, Performance: passed, Profiles: []report.Profile{{
				Tool: "rocprof-compute", Command: "rocprof-compute profile -- ./test", Dir: "/results/run_20260102_030405/performance",
				Functions: []report.ProfiledCalls{{Name: "gemm<half>", Calls: 2, Total: 3e-6, Min: 1e-6, Max: 2e-6}},
				Counters:  []report.Counter{{Name: "VALU_Util", Value: 40, Unit: "Pct", Peak: new(100.0), PercentOfPeak: new(40.0)}},
			}}},
			{Kernel: "broken", Type: "cuda", Compile: report.Stage{State: report.StageFailed, Reason: "did not build", Log: "no such header"}, Correctness: skipped, Performance: skipped},
		},
	}
	if mode == "rank" {
		rep.Cases[0].Base = new(0.002)
		rep.Analyses = append(rep.Analyses, report.Analysis{Kernel: "naive", Type: "hip", Compile: passed, Correctness: passed, Performance: passed})
		rep.Ranking = &report.Ranking{Baseline: 2, Winner: new(0), Places: []report.Place{
			{Variant: 0, Standing: report.StandingFaster, Speedup: new(2.0), Interval: &[2]float64{1.9, 2.1}},
			{Variant: 2, Standing: report.StandingBaseline, Speedup: new(1.0)}, {Variant: 1, Standing: report.StandingFailed},
		}}
	}
	return rep
}

// stateKeys are those of AMD's Magpie, for a kernel that was profiled.
const stateKeys = `compiling_state correctness_state performance_state errors score
	compiling_result.success compiling_result.errors correctness_result.success correctness_result.errors
	performance_result.success performance_result.errors performance_result.command performance_result.workload_dir
	performance_result.summary.VALU_Util.value performance_result.summary.VALU_Util.unit
	performance_result.summary.VALU_Util.peak performance_result.summary.VALU_Util.pct_of_peak
	performance_result.kernels.0.kernel_name performance_result.kernels.0.dispatch_count
	performance_result.kernels.0.duration_ns.avg performance_result.kernels.0.duration_ns.min
	performance_result.kernels.0.duration_ns.max performance_result.kernels.0.duration_ns.total
	extra.kernel_id extra.kernel_type`

func TestReportsKeepTheirFixtures(t *testing.T) {
	for mode, tt := range map[string]struct{ state, keys string }{
		"analyze": {"results.0.", "mode timestamp schema_version"},
		"rank": {"results.kernel_results.0.", `mode timestamp schema_version results.winner results.rankings.0.1 results.summary
			results.comparison_metrics.correctness results.comparison_metrics.all_correct results.comparison_metrics.perf_scores`},
	} {
		name, got, err := Report(sample(mode))
		if err != nil {
			t.Fatal(err)
		}
		keys := strings.Fields(tt.keys)
		for key := range strings.FieldsSeq(stateKeys) {
			keys = append(keys, tt.state+key)
		}
		for _, key := range keys {
			if !gjson.GetBytes(got, key).Exists() {
				t.Errorf("%s lacks %s", name, key)
			}
		}
		path := filepath.Join("testdata", "v1", name)
		if *update {
			if err := os.WriteFile(path, got, 0o644); err != nil {
				t.Fatal(err)
			}
		}
		want, err := os.ReadFile(path)
		if diff := cmp.Diff(string(want), string(got)); err != nil || diff != "" {
			t.Errorf("%s differs (-want +got): %v\n%s", path, err, diff)
		}
	}
}

func TestARunThatBrokeStillHasLists(t *testing.T) {
	for _, mode := range []string{"analyze", "rank"} {
		_, got, err := Report(&report.Report{Mode: mode, Verdict: report.Error, Error: "the node was lost"})
		results := gjson.GetBytes(got, "results")
		if err != nil || !json.Valid(got) || !results.IsArray() && !results.Get("kernel_results").IsArray() || results.Get("comparison_metrics.all_correct").Bool() {
			t.Errorf("%s: %v\n%s", mode, err, got)
		}
	}
}
