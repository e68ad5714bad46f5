package rank

import (
	"context"
	"fmt"
	"slices"

	"github.com/org/magpie-action/internal/worker"
	"github.com/org/magpie-action/internal/worker/analyze"
	"github.com/org/magpie-action/internal/worker/program"
	"github.com/org/magpie-action/report"
)

// A Match asks for one variant to be compared with another, as head with base.
type Match struct {
	Base, Head int // indices of variants
	// Playoff means that Base is not the baseline.
	Playoff bool
	// Number counts the matches from zero, so that each can have a seed of its own.
	Number int
	// Share is its share of the false alarm rate, which all the matches keep together.
	Share float64
}

// An Outcome is what a match found.
type Outcome struct {
	Cases []report.Case
	// OutputsCompared means that some of head's outputs were compared with base's.
	OutputsCompared bool
}

// match returns the place of head against base, and the cases that gave it. If
// head goes wrong it has failed, and its record says why.
func (r *Ranker) match(ctx context.Context, base, head *Variant) (report.Place, []report.Case, error) {
	place := report.Place{Variant: head.index, Against: base.index, Standing: report.StandingUnranked}
	if r.NoPerf && !head.HasOutputs && !base.HasOutputs {
		return place, nil, nil
	}
	r.Log.Say(worker.StageCompare, "%s against %s", head.Kernel, base.Kernel)
	m := Match{
		Base: base.index, Head: head.index, Playoff: base.index != r.Baseline, Number: r.matches,
		// There is a match for each other variant, and about as many playoffs.
		Share: 1 / float64(2*len(r.Variants)-3),
	}
	r.matches++
	found, err := r.Compare(ctx, m)
	if err != nil {
		return place, nil, fmt.Errorf("measuring %s against %s: %w", head.Kernel, base.Kernel, err)
	}
	cases := found.Cases
	if i := slices.IndexFunc(cases, func(c report.Case) bool { return c.Verdict == report.Unmeasured && !isUnverified(c) }); i >= 0 {
		return place, nil, fmt.Errorf("%s worked alone and then failed beside %s, so the machine or the kernel is unreliable: %s", base.Kernel, head.Kernel, cases[i].Reason)
	}
	if m.Playoff && slices.ContainsFunc(cases, func(c report.Case) bool { return c.Mismatch != nil }) {
		return place, nil, nil // each agrees with the baseline, and two tolerances can lie between them
	}
	r.recordFailures(base, head, cases)
	if !head.Failed() && !m.Playoff {
		r.requireSameCases(base, head, cases)
	}
	switch {
	case head.Failed():
		place.Standing = report.StandingFailed
		return place, nil, nil
	case slices.ContainsFunc(cases, isUnverified):
		if !head.HasTestcase && !m.Playoff {
			head.Correctness = analyze.Skipped("its outputs could not be compared with the baseline's")
		}
		return place, cases, nil
	case found.OutputsCompared:
		head.Correctness = analyze.Succeeded
		if base.Correctness.State == report.StageSkipped {
			base.Correctness = analyze.Succeeded // its outputs are the standard, and are finite
		}
	}
	if !r.NoPerf {
		place.Standing = standing(cases)
		place.Speedup, place.Interval = meanSpeedup(cases)
	}
	return place, cases, nil
}

// isUnverified reports whether a case says that the outputs could not be compared.
func isUnverified(c report.Case) bool {
	return c.Metric == "" && (c.Verdict == report.Inconclusive || c.Verdict == report.Unmeasured)
}

// recordFailures puts each case that failed in head's record.
func (r *Ranker) recordFailures(base, head *Variant, cases []report.Case) {
	for _, c := range cases {
		if c.Verdict != report.Failed {
			continue
		}
		stage := &head.Performance
		// A measured case is wrong only by the amount of its work, which is a matter of speed.
		if c.Fault == report.FaultWrong && c.Metric == "" || r.NoPerf {
			head.Performance = analyze.Unreached
			stage = &head.Correctness
		}
		if c.Mismatch != nil {
			c.Reason += "; base is " + base.Kernel
		}
		head.FailWith(stage, c)
	}
}

// requireSameCases fails head if it did not do the baseline's work.
func (r *Ranker) requireSameCases(base, head *Variant, cases []report.Case) {
	fail := func(name, format string) {
		head.Fail(&head.Performance, name, &program.Fault{Kind: report.FaultNoNumber, Reason: fmt.Sprintf(format, base.Kernel)})
	}
	if !r.NoPerf && !slices.ContainsFunc(cases, func(c report.Case) bool { return c.Pairs > 0 }) {
		fail("", "it has no case in common with %s: give both the same matrix and names of results, or set bench_format: wall")
	} else if i := slices.IndexFunc(cases, func(c report.Case) bool { return c.Verdict == report.Removed }); i >= 0 && r.AllCases {
		fail(cases[i].Name, "it lacks this case of %s: set gate.on_removed to warn to rank it by the rest")
	}
}
