package modes

import (
	"context"
	"errors"
	"slices"

	"github.com/org/magpie-action/internal/worker"
	"github.com/org/magpie-action/internal/worker/analyze"
	"github.com/org/magpie-action/internal/worker/build"
	"github.com/org/magpie-action/internal/worker/measure"
	"github.com/org/magpie-action/internal/worker/plan"
	"github.com/org/magpie-action/internal/worker/rank"
	"github.com/org/magpie-action/internal/worker/side"
	"github.com/org/magpie-action/report"
)

// rankVariants builds and checks each variant alone, and then compares them.
func rankVariants(ctx context.Context, r *taskRun) (_ *report.Report, err error) {
	batch, s, err := openBatch(ctx, r)
	if err != nil {
		return nil, err
	}
	r.machine.Describe(ctx, r.task.Kernels)
	batch.KeepFiles()
	for i, spec := range r.task.Kernels {
		guest, err := s.ForVariant(spec.ID(), i)
		if err == nil {
			_, err = batch.Add(ctx, spec, guest)
		}
		if err != nil {
			return nil, err
		}
	}
	restore, err := batch.BuildVariants(ctx, s.Env["TMPDIR"])
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, restore()) }()

	ranker := &rank.Ranker{
		Baseline: r.task.Analysis.Baseline, NoPerf: r.task.Analysis.NoPerf, AllCases: r.task.Gate.OnRemoved == "fail", Log: r.log,
		Compare: func(ctx context.Context, m rank.Match) (rank.Outcome, error) {
			return compareVariants(ctx, r, m, batch.Kernels[m.Base], batch.Kernels[m.Head])
		},
	}
	for _, k := range batch.Kernels {
		if err := batch.Run(ctx, k, k.Check, k.Time); err != nil {
			return nil, err
		}
		ranker.Variants = append(ranker.Variants, rank.NewVariant(k))
	}
	ranking, err := ranker.Rank(ctx)
	if err != nil {
		return nil, err
	}
	for _, k := range batch.Kernels {
		// A ranking needs no profiler, so one runs only where the config names it.
		if e := k.Plan.Spec.Head; len(e.Prof) > 0 || e.Performance.Backend != "" {
			if err := batch.Run(ctx, k, k.Profile); err != nil {
				return nil, err
			}
		}
		if !k.Failed() && k.Correctness.State == report.StageSkipped {
			r.log.Warn("%s: nothing checked its answers: give it a testcase_command", k.Kernel)
		}
	}
	rep := batch.Report()
	rep.Ranking = ranking
	return rep, nil
}

// compareVariants compares two variants that are built already.
func compareVariants(ctx context.Context, r *taskRun, m rank.Match, base, head *analyze.Kernel) (rank.Outcome, error) {
	c := &plan.Comparison{Planner: plan.Planner{
		Machine: r.machine, Log: r.log, Gate: r.task.Gate, Seed: r.task.Seed + int64(m.Number),
		Builders: build.Pair{side.Base: base.Builds.Builder, side.Head: head.Builds.Builder},
	}}
	c.Gate.FalseAlarmRate *= m.Share
	defer c.Close()
	if err := c.Add(ctx, worker.Kernel{Base: *base.Plan.Spec.Head, Head: head.Plan.Spec.Head}); err != nil {
		return rank.Outcome{}, err
	}
	k := c.Kernels[0].Measure
	rank.MatchSingleRows(k, base.Plan.Measure, head.Plan.Measure)

	var cases []report.Case
	if r.task.Analysis.NoPerf {
		done, err := r.machine.TurnToRun(ctx, c.Specs())
		if err != nil {
			return rank.Outcome{}, err
		}
		defer done()
		if _, err := measure.WarmUp(ctx, c.ToMeasure(), c.Builders, r.log); err != nil {
			return rank.Outcome{}, err
		}
		found, err := k.Outcome(ctx, r.log)
		if err != nil {
			return rank.Outcome{}, err
		}
		cases = found.Cases
	} else {
		rep, err := measureBoth(ctx, c, nil)
		if err != nil {
			return rank.Outcome{}, err
		}
		cases = rep.Cases
		base.Info.Format, head.Info.Format = k.Format, k.Format
		if !m.Playoff {
			head.Info.Resources = rep.Kernels[0].Resources
		}
	}
	compared := slices.ContainsFunc(k.Commands, func(c *measure.Command) bool { return c.Outputs.Compared() })
	return rank.Outcome{Cases: cases, OutputsCompared: compared}, nil
}
