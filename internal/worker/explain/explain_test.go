package explain_test

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/org/magpie-action/internal/read/devcode"
	"github.com/org/magpie-action/internal/testkit"
	wt "github.com/org/magpie-action/internal/testkit/workertest"
	"github.com/org/magpie-action/internal/worker/build"
	"github.com/org/magpie-action/internal/worker/explain"
	"github.com/org/magpie-action/internal/worker/runner"
	"github.com/org/magpie-action/internal/worker/side"
	"github.com/org/magpie-action/report"
)

func fixture(t *testing.T, name string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(testkit.Root(), "internal", "read", "devcode", "testdata", name))
	wt.Must(t, err)
	return string(data)
}

// built returns a kernel whose build copies the file k.in of each side to the file that keys name.
func built(t *testing.T, keys, base, head string) (*wt.Worker, *explain.Cell) {
	t.Helper()
	w := wt.New(t, "kernels: [{id: k, type: cuda, "+keys+"}]")
	sides, _ := w.Lease(wt.Files{"k.in": base}, wt.Files{"k.in": head})
	cell := &explain.Cell{}
	var pair build.Pair
	for which, s := range sides {
		pair[which] = build.New(s, w.Log)
		e := w.Entry(s, 0)
		jobs, err := pair[which].Add(e)
		wt.Must(t, err)
		cell.Code[which] = &explain.Code{Entry: e, Jobs: jobs}
	}
	wt.Must(t, pair.Build(t.Context()))
	return w, cell
}

func TestOnlyKernelsThatMovedAreExplained(t *testing.T) {
	w, cell := built(t, `compile_command: "cp k.in ${MAGPIE_CACHE}/k.so", bench_command: run, device_code: "${MAGPIE_CACHE}/*.so"`,
		fixture(t, "lean.cubin"), fixture(t, "spills.cubin"))
	explained := func(v report.Verdict) []report.Resource {
		return explain.Resources(&w.Task.Kernels[0], []*explain.Cell{cell}, []report.Case{{Verdict: v}}, w.Log)
	}
	got := explained(report.Regression)
	if len(got) == 0 || got[0].Function != "spills" || got[0].File != "${MAGPIE_CACHE}/k.so" || got[0].Head[devcode.Registers] <= got[0].Base[devcode.Registers] {
		t.Errorf("a regression is explained by %+v", got)
	}
	if got := explained(report.OK); got != nil {
		t.Errorf("no change is explained by %+v", got)
	}
}

func TestRunnerReportsEachFunction(t *testing.T) {
	_, cell := built(t, "compile_command: cp k.in k.cubin, bench_format: resources", fixture(t, "lean.cubin"), fixture(t, "spills.cubin"))
	var scratch [2]float64
	for which := range scratch {
		result, err := (&explain.Runner{Cell: cell, Side: side.Index(which), GatingOnly: true}).Run(t.Context(), runner.Round{})
		wt.Must(t, err)
		for _, m := range result.Measurements {
			if !m.Gates {
				t.Errorf("%s does not gate", m.Metric)
			}
			if m.Name == "sm_90/spills" && m.Metric == devcode.Scratch {
				scratch[which] = m.Value
			}
		}
	}
	if scratch[side.Base] != 0 || scratch[side.Head] == 0 {
		t.Errorf("the scratch of spills is %v", scratch)
	}
}

func TestRunnerSaysWhyThereIsNoCode(t *testing.T) {
	for content, want := range map[string]string{
		"text":                   "no valid number: no built file in its working_dir has device code.*",
		fixture(t, "ptx.fatbin"): "no valid number: " + regexp.QuoteMeta(devcode.ErrIntermediate.Error()),
	} {
		_, cell := built(t, "compile_command: cp k.in k.fatbin, bench_format: resources", "", content)
		_, err := (&explain.Runner{Cell: cell, Side: side.Head}).Run(t.Context(), runner.Round{})
		wt.Match(t, err, want)
	}
}
