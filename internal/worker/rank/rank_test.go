package rank_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/org/magpie-action/internal/read/harness"
	wt "github.com/org/magpie-action/internal/testkit/workertest"
	"github.com/org/magpie-action/internal/worker"
	"github.com/org/magpie-action/internal/worker/analyze"
	"github.com/org/magpie-action/internal/worker/measure"
	"github.com/org/magpie-action/internal/worker/program"
	"github.com/org/magpie-action/internal/worker/rank"
	"github.com/org/magpie-action/internal/worker/runner"
	"github.com/org/magpie-action/internal/worker/side"
	"github.com/org/magpie-action/report"
)

// ranked ranks variants named a, b and so on that take the given times, each known
// to 3%. A time of zero stands for a variant that failed alone, and a negative one
// for a variant whose outputs differ from every other's.
func ranked(t *testing.T, times ...float64) string {
	t.Helper()
	spent := 0.0
	r := &rank.Ranker{Log: &worker.Reporter{}, AllCases: true}
	for i, time := range times {
		v := &rank.Variant{Record: analyze.NewRecord(&measure.Kernel{ID: string(rune('a' + i))}, "cpu"), HasTestcase: true}
		if v.Correctness = analyze.Succeeded; time == 0 {
			v.Fail(&v.Correctness, "", program.Wrong("no"))
		}
		r.Variants = append(r.Variants, v)
	}
	r.Compare = func(_ context.Context, m rank.Match) (rank.Outcome, error) {
		spent += m.Share
		ratio := times[m.Head] / times[m.Base]
		c := report.Case{Metric: "time", Verdict: report.OK, Pairs: 9, Threshold: 0.05, Change: new(ratio - 1), Interval: &[2]float64{ratio*0.97 - 1, ratio*1.03 - 1}}
		switch {
		case ratio < 0:
			c = report.Case{Verdict: report.Failed, Fault: report.FaultWrong, Mismatch: &report.Mismatch{}}
		case ratio > 1.05:
			c.Verdict = report.Regression
		case ratio < 0.95:
			c.Verdict = report.Improvement
		}
		return rank.Outcome{Cases: []report.Case{c}}, nil
	}
	k, err := r.Rank(t.Context())
	wt.Must(t, err)
	if spent > 1+1e-9 {
		t.Errorf("the matches spent %v of the false alarm rate", spent)
	}
	var words []string
	for _, p := range k.Places {
		words = append(words, fmt.Sprint(r.Variants[p.Variant].Kernel, ":", p.Standing))
	}
	if k.Winner != nil {
		words = append(words, "winner", r.Variants[*k.Winner].Kernel)
	}
	return fmt.Sprint(strings.Join(words, " "), " tied ", k.Tied, " playoffs ", len(k.Playoffs))
}

func TestRank(t *testing.T) {
	for want, times := range map[string][]float64{
		"c:faster a:baseline b:slower winner c tied [] playoffs 0": {10, 20, 5},
		"a:baseline b:slower winner a tied [] playoffs 0":          {10, 20},
		"a:baseline b:tie tied [0 1] playoffs 0":                   {10, 10.1},
		"c:faster b:faster a:baseline winner c tied [] playoffs 0": {10, 8, 4},
		"c:faster b:faster a:baseline winner c tied [] playoffs 1": {10, 5.4, 5},
		"c:faster b:faster a:baseline tied [1 2] playoffs 1":       {10, 5.1, 5},
		"a:baseline b:failed winner a tied [] playoffs 0":          {10, -1},
		"c:faster b:baseline a:failed winner c tied [] playoffs 0": {0, 10, 5},
		"a:failed b:failed tied [] playoffs 0":                     {0, 0},
	} {
		if got := ranked(t, times...); got != want {
			t.Errorf("%v: got %s, want %s", times, got, want)
		}
	}
}

// named is a runner that reports one row of that name.
type named struct {
	runner.Runner
	name string
}

func (n named) Run(context.Context, runner.Round) (runner.Result, error) {
	return runner.Result{Result: &harness.Result{Measurements: []harness.Measurement{{Name: n.name}}}}, nil
}

func TestOnlyRowsPairWhateverTheirNames(t *testing.T) {
	kernel := func(name string) *measure.Kernel {
		b := &measure.SideRun{Runner: named{name: name}}
		b.First, _ = b.Runner.Run(t.Context(), runner.Round{})
		return &measure.Kernel{Commands: []*measure.Command{{Sides: [2]*measure.SideRun{side.Head: b}}}}
	}
	match := kernel("tiled")
	rank.MatchSingleRows(match, kernel("naive"), kernel("tiled"))
	result, err := match.Commands[0].Sides[side.Head].Runner.Run(t.Context(), runner.Round{})
	wt.Must(t, err)
	wt.Match(t, result.Measurements[0].Name, "naive")
}
