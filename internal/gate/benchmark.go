package gate

import (
	"context"
	"os"
	"slices"

	"github.com/org/magpie-action/internal/config"
	"github.com/org/magpie-action/internal/gate/place"
	"github.com/org/magpie-action/internal/glob"
	"github.com/org/magpie-action/internal/usage"
	"github.com/org/magpie-action/internal/worker"
	"github.com/org/magpie-action/report"
)

// Benchmarks returns the serving benchmarks of [Analysis.File] that the request selects.
func Benchmarks(req Request) (entries []config.Kernel, err error) {
	var ids []string
	for _, k := range req.Analysis.File.Kernels {
		if k.Serving == nil {
			continue
		}
		if ids = append(ids, k.ID); len(req.Kernels) == 0 || glob.AnyName(req.Kernels, k.ID) {
			entries = append(entries, k)
		}
	}
	if len(ids) == 0 {
		return nil, usage.Errorf("the config lists no serving benchmark: add one under benchmark, or for kernels run magpie analyze or magpie compare")
	}
	return entries, checkPatterns("benchmark", req.Kernels, ids)
}

// Benchmark runs one of the entries from [Benchmarks] once, in the request's folder.
func Benchmark(ctx context.Context, req Request, entry config.Kernel) (*report.Report, error) {
	return decide(ctx, worker.Benchmark, req, func(ctx context.Context, req *Request, rep *report.Report) error {
		c := &change{Request: req, rep: rep}
		c.useFile(req.Analysis.File)
		rep.Command = shellLine(req.Analysis.Command)
		rep.Kernels = []report.Kernel{{ID: entry.ID}}
		task := &worker.Task{
			Mode: rep.Mode, Gate: c.policy.Gate, PassEnv: c.policy.PassEnv, Seed: rep.Seed, Results: req.Results,
			Head: worker.Side{Builds: c.policy.Builds}, Kernels: []worker.Kernel{{Base: entry, Head: &entry}},
		}
		opts, err := c.placeServer(entry)
		if err != nil {
			return err
		}
		// From here on, the benchmark's place is the whole request's.
		c.Where.Environment = place.Environment(opts)
		if opts.Ray == nil && os.Getenv("HF_TOKEN") != "" {
			// The caller's own file runs on the caller's own machine, and a gated model needs this.
			task.PassEnv = append(slices.Clone(task.PassEnv), "HF_TOKEN")
		}
		return c.executeInPlace(ctx, task)
	})
}
