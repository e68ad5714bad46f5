package modes

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/org/magpie-action/internal/read/harness"
	"github.com/org/magpie-action/internal/worker"
	"github.com/org/magpie-action/internal/worker/program"
	"github.com/org/magpie-action/report"
)

// duel measures a variant against another as head is against base. A variant
// that goes wrong in it has failed, and its cases then say why.
func (c *contest) duel(ctx context.Context, against, e *entrant) (report.Place, []report.Case, error) {
	place := report.Place{Variant: e.index, Against: against.index, Standing: report.StandingUnranked}
	noPerf := c.task.Analysis.NoPerf
	if noPerf && !e.hasOutputs() && !against.hasOutputs() {
		return place, nil, nil
	}
	c.say(worker.StageCompare, "%s against %s", e.Kernel, against.Kernel)
	fork, err := c.pair(ctx, against, e)
	if err != nil {
		return place, nil, err
	}
	defer e.absorb(fork)
	var cases []report.Case
	if noPerf {
		err = e.onDevice(ctx, func(ctx context.Context) error {
			_, err := fork.warmUp(ctx)
			return err
		})
		cases = fork.casesOf(fork.kernels[0])
	} else {
		var rep *report.Report
		if rep, err = fork.exercise(ctx); err == nil {
			cases, e.kernel.info.Format, against.kernel.info.Format = rep.Cases, rep.Kernels[0].Format, rep.Kernels[0].Format
			if against.index == c.ranking.Baseline {
				e.kernel.info.Resources = rep.Kernels[0].Resources
			}
		}
	}
	if err != nil {
		return place, nil, fmt.Errorf("measuring %s against %s: %w", e.Kernel, against.Kernel, err)
	}
	playoff := against.index != c.ranking.Baseline
	if i := slices.IndexFunc(cases, func(x report.Case) bool { return x.Verdict == report.Unmeasured && !inDoubt(x) }); i >= 0 {
		return place, nil, fmt.Errorf("%s worked alone and then failed beside %s, so the machine or the kernel is unreliable: %s", against.Kernel, e.Kernel, cases[i].Reason)
	}
	switch {
	case playoff && slices.ContainsFunc(cases, func(x report.Case) bool { return x.Mismatch != nil }):
		// Each agrees with the baseline, and two tolerances can lie between them.
		return place, nil, nil
	case c.disqualifies(e, against, cases, playoff):
		place.Standing = report.StandingFailed
		return place, nil, nil
	case slices.ContainsFunc(cases, inDoubt):
		if len(e.entry.Testcase) == 0 && !playoff {
			e.Correctness = skipped("its outputs could not be compared with the baseline's")
		}
		return place, cases, nil
	case fork.kernels[0].comparedOutputs():
		e.Correctness = succeeded
		if against.Correctness.State == report.StageSkipped {
			against.Correctness = succeeded // its outputs are the standard, and are finite
		}
	}
	if !noPerf {
		place.Standing, place.Speedup, place.Interval = sumUp(cases)
	}
	return place, cases, nil
}

// pair plans a run of the two variants, which are built already.
func (c *contest) pair(ctx context.Context, against, e *entrant) (*run, error) {
	fork := c.fork(worker.Kernel{Base: *against.entry, Head: e.entry}, against.side, e.side)
	// All the duels together keep the false alarm rate. There is one for each
	// other variant, and about as many again between those that come close.
	fork.task.Gate.FalseAlarmRate /= float64(2*len(c.variants) - 3)
	fork.task.Seed += int64(c.duels)
	c.duels++
	if err := fork.plan(ctx); err != nil {
		return nil, err
	}
	k := fork.kernels[0]
	k.info.ID = e.Kernel
	for _, command := range k.commands {
		command.matchOnlyRows(against.warmOf(command.name), e.warmOf(command.name))
	}
	return fork, nil
}

// warmOf returns what a cell reported when the entrant ran alone, or nil.
func (e *entrant) warmOf(cell string) *harness.Result {
	for _, c := range e.kernel.commands {
		if c.name == cell {
			return c.halves[head].warm
		}
	}
	return nil
}

// matchOnlyRows pairs the rows of variants that each report one, whatever they
// call it. A variant often prints its own name.
func (c *command) matchOnlyRows(b, h *harness.Result) {
	only := func(r *harness.Result) (name string, ok bool) {
		if r == nil || r.Format == harness.Wall || len(r.Measurements) == 0 {
			return "", false
		}
		name = r.Measurements[0].Name
		return name, !slices.ContainsFunc(r.Measurements, func(m harness.Measurement) bool { return m.Name != name })
	}
	to, okBase := only(b)
	from, okHead := only(h)
	if !okBase || !okHead || from == to {
		return
	}
	inner := *c.halves[head]
	c.halves[head].direct = func(ctx context.Context) (*harness.Result, time.Duration, error) {
		result, took, err := inner.run(ctx)
		for i := 0; err == nil && i < len(result.Measurements); i++ {
			if m := &result.Measurements[i]; m.Name == from {
				m.Name = to
			}
		}
		return result, took, err
	}
}

// disqualifies fails a variant that went wrong, or that did not do the other's work.
func (c *contest) disqualifies(e, against *entrant, cases []report.Case, playoff bool) bool {
	measured := c.task.Analysis.NoPerf || slices.ContainsFunc(cases, func(x report.Case) bool { return x.Pairs > 0 })
	for _, x := range cases {
		if x.Verdict != report.Failed {
			continue
		}
		stage := &e.Performance
		if x.Mismatch != nil || isWrong(x.Reason) || c.task.Analysis.NoPerf {
			e.Performance, stage = unreached, &e.Correctness
		}
		if x.Mismatch != nil {
			x.Reason += "; base is " + against.Kernel
		}
		e.fail(stage, x.Name, &program.Fault{Reason: x.Reason, Log: x.Log})
		e.cases[len(e.cases)-1] = x
	}
	missing := slices.IndexFunc(cases, func(x report.Case) bool { return x.Verdict == report.Removed })
	switch {
	case e.failed() || playoff:
	case !measured:
		e.fail(&e.Performance, "", &program.Fault{Reason: fmt.Sprintf(
			"it has no case in common with %s: give both the same matrix and names of results, or set bench_format: wall", against.Kernel)})
	case missing >= 0 && c.task.Gate.OnRemoved == "fail":
		e.fail(&e.Performance, cases[missing].Name, &program.Fault{Reason: fmt.Sprintf(
			"it lacks this case of %s: set gate.on_removed to warn to rank it by the rest", against.Kernel)})
	}
	return e.failed()
}

// speedOf returns how many times as fast as base head is in a case that counts.
func speedOf(c report.Case) (speed *float64, interval *[2]float64) {
	if c.Change == nil || *c.Change <= -1 || c.ReportOnly {
		return nil, nil
	}
	of := func(change float64) float64 {
		if c.Better == string(harness.Higher) {
			return 1 + change
		}
		return 1 / (1 + change)
	}
	if iv := c.Interval; iv != nil && iv[0] > -1 {
		interval = &[2]float64{min(of(iv[0]), of(iv[1])), max(of(iv[0]), of(iv[1]))}
	}
	return new(of(*c.Change)), interval
}

func sumUp(cases []report.Case) (standing report.Standing, speedup *float64, interval *[2]float64) {
	seen := map[report.Verdict]bool{}
	var n, bounded, logSpeed, logLow, logHigh float64
	for _, c := range cases {
		seen[c.Verdict] = seen[c.Verdict] || !c.ReportOnly
		speed, iv := speedOf(c)
		if speed != nil {
			n, logSpeed = n+1, logSpeed+math.Log(*speed)
		}
		if iv != nil {
			bounded, logLow, logHigh = bounded+1, logLow+math.Log(iv[0]), logHigh+math.Log(iv[1])
		}
	}
	if n > 0 {
		speedup = new(math.Exp(logSpeed / n))
	}
	if n > 0 && bounded == n {
		interval = &[2]float64{math.Exp(logLow / n), math.Exp(logHigh / n)}
	}
	switch {
	case seen[report.Improvement] && seen[report.Regression]:
		standing = report.StandingMixed
	case seen[report.Regression]:
		standing = report.StandingSlower
	case seen[report.Inconclusive], !seen[report.Improvement] && !seen[report.OK]:
		standing = report.StandingInconclusive
	case seen[report.Improvement]:
		standing = report.StandingFaster
	default:
		standing = report.StandingTie
	}
	return standing, speedup, interval
}

// hasOutputs reports whether the entrant gives numbers to compare.
func (e *entrant) hasOutputs() bool {
	return slices.ContainsFunc(e.kernel.commands, func(c *command) bool { return len(c.halves[head].outputs()) > 0 })
}

func (k *kernel) comparedOutputs() bool {
	return slices.ContainsFunc(k.commands, func(c *command) bool { return slices.ContainsFunc(c.halves[head].outputs(), c.compared) })
}

// inDoubt reports whether a case says that the outputs could not be compared.
func inDoubt(c report.Case) bool {
	return c.Metric == "" && (c.Verdict == report.Inconclusive || c.Verdict == report.Unmeasured)
}
