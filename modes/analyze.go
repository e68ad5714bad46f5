package modes

import (
	"context"

	"github.com/org/magpie-action/internal/worker/analyze"
	"github.com/org/magpie-action/internal/worker/side"
	"github.com/org/magpie-action/report"
)

// analyzeEach builds, checks, times and profiles each kernel of one revision. It
// finishes one before it builds the next, which may write the same files.
func analyzeEach(ctx context.Context, j *job) (*report.Report, error) {
	batch, s, err := openBatch(ctx, j)
	if err != nil {
		return nil, err
	}
	j.machine.Describe(ctx, j.task.Kernels)
	batch.Watch = true
	batch.KeepFiles()
	for _, spec := range j.task.Kernels {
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
func openBatch(ctx context.Context, j *job) (*analyze.Batch, *side.Side, error) {
	s, err := side.LeaseOne(ctx, j.machine, j.task, j.trees)
	if err != nil {
		return nil, nil, err
	}
	j.atEnd(s.Dir.Release)
	batch := analyze.NewBatch(j.task, j.machine, j.log)
	j.atEnd(batch.Close)
	return batch, s, nil
}
