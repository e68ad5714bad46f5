package modes

import (
	"context"

	"github.com/org/magpie-action/internal/worker/analyze"
	"github.com/org/magpie-action/internal/worker/side"
	"github.com/org/magpie-action/report"
)

// analyzeEach builds, checks, times and profiles each kernel of one revision. It
// finishes one before it builds the next, which may write the same files.
func analyzeEach(ctx context.Context, r *taskRun) (*report.Report, error) {
	batch, s, err := openBatch(ctx, r)
	if err != nil {
		return nil, err
	}
	r.machine.Describe(ctx, r.task.Kernels)
	batch.Watch = true
	batch.KeepFiles()
	for _, spec := range r.task.Kernels {
		if _, err := batch.Add(ctx, spec, s.Named(spec.ID())); err != nil {
			return nil, err
		}
	}
	for _, k := range batch.Kernels {
		if err := batch.Build(ctx, k); err != nil {
			return nil, err
		}
		if err := batch.Run(ctx, k, k.Check, k.Time, k.Profile); err != nil {
			return nil, err
		}
		k.Cases = append(k.Timings, k.Cases...)
	}
	return batch.Report(), nil
}

// openBatch writes out the one revision of a task that has no base.
func openBatch(ctx context.Context, r *taskRun) (*analyze.Batch, *side.Side, error) {
	s, err := side.LeaseOne(ctx, r.machine, r.task, r.trees)
	if err != nil {
		return nil, nil, err
	}
	r.atEnd(s.Dir.Release)
	batch := analyze.NewBatch(r.task, r.machine, r.log)
	r.atEnd(batch.Close)
	return batch, s, nil
}
