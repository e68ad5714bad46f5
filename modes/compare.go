package modes

import (
	"context"
	"errors"
	"slices"

	"github.com/org/magpie-action/internal/worker"
	"github.com/org/magpie-action/internal/worker/build"
	"github.com/org/magpie-action/internal/worker/measure"
	"github.com/org/magpie-action/internal/worker/plan"
	"github.com/org/magpie-action/internal/worker/serving"
	"github.com/org/magpie-action/internal/worker/side"
	"github.com/org/magpie-action/report"
)

// compare measures head against base.
func compare(ctx context.Context, j *job) (*report.Report, error) {
	// A base that runs by head's entry has run head's commands, so no other change may reuse it.
	shareBase := !slices.ContainsFunc(j.task.Kernels, func(k worker.Kernel) bool { return k.Borrowed })
	c, err := buildBoth(ctx, j, shareBase, true)
	if err != nil {
		return nil, err
	}
	return measureBoth(ctx, c, nil)
}

// calibrate compares a revision with itself, and then measures its noise.
func calibrate(ctx context.Context, j *job) (*report.Report, error) {
	c, err := buildBoth(ctx, j, false, false)
	if err != nil {
		return nil, err
	}
	return measureBoth(ctx, c, func(b *measure.Bench, rep *report.Report) (err error) {
		rep.Calibrations, err = b.Calibrate(ctx, j.machine.SpareCPU())
		return err
	})
}

// buildBoth plans and builds the task's kernels on both sides.
func buildBoth(ctx context.Context, j *job, shareBase, gatingOnly bool) (*plan.Comparison, error) {
	task := j.task
	sides, err := side.LeasePair(ctx, j.machine, task, j.trees, shareBase)
	if err != nil {
		return nil, err
	}
	c := &plan.Comparison{Planner: plan.Planner{
		Machine: j.machine, Log: j.log, Gate: task.Gate, Seed: task.Seed, Results: task.Results, GatingOnly: gatingOnly,
	}}
	for which, s := range sides {
		j.atEnd(s.Dir.Release)
		c.Builders[which] = build.New(s, j.log)
	}
	j.atEnd(c.Close)
	if err := c.Add(ctx, task.Kernels...); err != nil {
		return nil, err
	}
	if err := j.machine.RequireGPUs(ctx, task); err != nil {
		return nil, err
	}
	done, err := j.machine.TurnToBuild(ctx)
	if err != nil {
		return nil, err
	}
	err = c.Builders.Build(ctx)
	done()
	if err != nil {
		return nil, err
	}
	if err := c.NoteBuilds(); err != nil {
		return nil, err
	}
	if err := serving.Prepare(ctx, j.machine, task, c.Servers()); err != nil {
		return nil, err
	}
	j.machine.Describe(ctx, task.Kernels)
	c.RecordRuns()
	return c, nil
}

// measureBoth does all that needs the device, in one turn on it: it checks, warms
// up, measures and explains. It calls more, if that is set, once the verdicts are in.
func measureBoth(ctx context.Context, c *plan.Comparison, more func(*measure.Bench, *report.Report) error) (*report.Report, error) {
	done, err := c.Machine.TurnToRun(ctx, c.Specs())
	if err != nil {
		return nil, err
	}
	defer done()

	bench, err := measure.NewBench(ctx, c.ToMeasure(), c.Builders, c.Gate, c.Seed, c.Log)
	if err != nil {
		return nil, err
	}
	if err := c.CheckReach(); err != nil {
		return nil, err
	}
	bench.Builds = c
	serving.Forecast(bench.Plan, c.Log)
	stopWatching := c.Machine.WatchGPUs(ctx)
	err = bench.Measure(ctx)
	stopWatching()
	rep := &report.Report{}
	if err == nil && more != nil {
		err = more(bench, rep)
	}
	if err != nil {
		return nil, err
	}
	var unjudged []error
	for _, k := range c.Kernels {
		found, err := k.Measure.Outcome(ctx, c.Log)
		if err != nil {
			return nil, err
		}
		info, err := k.Explain(ctx, found)
		if err != nil {
			return nil, err
		}
		rep.Kernels = append(rep.Kernels, info)
		rep.Cases = append(rep.Cases, found.Cases...)
		unjudged = append(unjudged, found.Unjudged)
	}
	if err := errors.Join(unjudged...); err != nil {
		rep.Error = err.Error()
	}
	return rep, nil
}
