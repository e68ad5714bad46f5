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
func rankVariants(ctx context.Context, j *job) (_ *report.Report, err error) {
	batch, s, err := openBatch(ctx, j)
	if err != nil {
		return nil, err
	}
	j.machine.Describe(ctx, j.task.Kernels)
	batch.KeepFiles()
	for i, spec := range j.task.Kernels {
		guest, err := s.Guest(spec.ID(), i)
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
		Baseline: j.task.Analysis.Baseline, NoPerf: j.task.Analysis.NoPerf, AllCases: j.task.Gate.OnRemoved == "fail", Log: j.log,
		Compare: func(ctx context.Context, m rank.Match) (rank.Outcome, error) {
			return compareVariants(ctx, j, m, batch.Kernels[m.Base], batch.Kernels[m.Head])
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
			j.log.Warn("%s: nothing checked its answers: give it a testcase_command", k.Kernel)
		}
	}
	rep := batch.Report()
	rep.Ranking = ranking
	return rep, nil
}

// compareVariants compares two variants that are built already.
func compareVariants(ctx context.Context, j *job, m rank.Match, base, head *analyze.Kernel) (rank.Outcome, error) {
	c := &plan.Comparison{Planner: plan.Planner{
		Machine: j.machine, Log: j.log, Gate: j.task.Gate, Seed: j.task.Seed + int64(m.Number),
		Builders: build.Pair{side.Base: base.Builds.Builder, side.Head: head.Builds.Builder},
	}}
	c.Gate.FalseAlarmRate *= m.Share
	defer c.Close()
	if err := c.Add(ctx, worker.Kernel{Base: *base.Plan.Spec.Head, Head: head.Plan.Spec.Head}); err != nil {
		return rank.Outcome{}, err
	}
	k := c.Kernels[0].Measure
	rank.PairOnlyRows(k, base.Plan.Measure, head.Plan.Measure)

	var cases []report.Case
	if j.task.Analysis.NoPerf {
		done, err := j.machine.TurnToRun(ctx, c.Specs())
		if err != nil {
			return rank.Outcome{}, err
		}
		defer done()
		if _, err := measure.WarmUp(ctx, c.ToMeasure(), c.Builders, j.log); err != nil {
			return rank.Outcome{}, err
		}
		found, err := k.Outcome(ctx, j.log)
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
