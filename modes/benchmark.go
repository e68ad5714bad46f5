package modes

import (
	"context"
	"os"

	"github.com/org/magpie-action/internal/worker/serving"
	"github.com/org/magpie-action/internal/worker/side"
	"github.com/org/magpie-action/report"
)

// benchmark starts the server of the task's one entry, loads it, and profiles it.
func benchmark(ctx context.Context, r *taskRun) (*report.Report, error) {
	batch, s, err := openBatch(ctx, r)
	if err != nil {
		return nil, err
	}
	if _, err := os.Stat(s.Dir.Root()); err != nil {
		s.Dir.AllowAnyPath(s.Env["TMPDIR"]) // the caller's folder is on another machine
	}
	spec := r.task.Kernels[0]
	k, err := batch.Add(ctx, spec, s.Named(spec.ID()))
	if err != nil {
		return nil, err
	}
	if err := batch.Build(ctx, k); err != nil {
		return nil, err
	}
	if !k.Failed() {
		if err := serving.Prepare(ctx, r.machine, r.task, []*serving.Benchmark{k.Plan.Serving}); err != nil {
			return nil, err
		}
	}
	r.machine.Describe(ctx, r.task.Kernels)

	server := k.Plan.Serving.Servers[side.Head]
	info := &report.Serving{Framework: spec.Head.Serving.Framework, Model: spec.Head.Serving.Model, Files: r.task.Results}
	k.Info.Serving = info
	load := func(ctx context.Context) error {
		result, err := server.RunOnce(ctx, r.machine, k.Plan.Seed("bench"), info)
		k.Info.HeadLog = k.Plan.Log(side.Head) // the timed start's, and not the profiled one's
		if err == nil {
			k.NoteTimings("", result)
			k.Cases = k.Timings
		}
		return k.RecordError(&k.Performance, "", err)
	}
	profile := func(ctx context.Context) error { return server.ProfileOnce(ctx, k.Plan.Seed("profile"), info) }
	if err := batch.Run(ctx, k, load, profile); err != nil {
		return nil, err
	}
	rep := batch.Report()
	rep.Analyses = nil // a benchmark's report has cases alone
	return rep, nil
}
