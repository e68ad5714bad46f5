package modes

import (
	"cmp"
	"context"
	"slices"

	"github.com/org/magpie-action/internal/worker"
	"github.com/org/magpie-action/internal/worker/machine"
	"github.com/org/magpie-action/report"
)

// analyze carries out the modes [Analyze] and [Rank].
func (r *run) analyze(ctx context.Context) (*report.Report, error) {
	host, err := r.leaseOne(ctx)
	if err != nil {
		return nil, err
	}
	r.node = machine.Describe(ctx, r.env, slices.ContainsFunc(r.task.Kernels, func(k worker.Kernel) bool { return k.Head.OnGPU() }))
	entrants, err := r.enter(ctx, host)
	if err != nil {
		return nil, err
	}
	rep := &report.Report{}
	if r.task.Mode == worker.Rank {
		rep.Ranking, err = r.rank(ctx, entrants)
	} else {
		err = r.analyzeEach(ctx, entrants)
	}
	if err != nil {
		return nil, err
	}
	for _, e := range entrants {
		e.absorb(e.solo)
		e.kernel.info.HeadLog = cmp.Or(e.kernel.info.HeadLog, e.solo.logOf(e.kernel, head))
		rep.Kernels, rep.Cases, rep.Analyses = append(rep.Kernels, e.kernel.info), append(rep.Cases, e.cases...), append(rep.Analyses, e.Analysis)
	}
	rep.Nodes, rep.Warnings = []report.Node{r.node}, r.warnings
	return rep, nil
}

// analyzeEach finishes one kernel before it builds the next, which may write
// the same files.
func (r *run) analyzeEach(ctx context.Context, entrants []*entrant) error {
	shared := map[string]*job{}
	for _, e := range entrants {
		if err := e.build(ctx, shared); err != nil {
			return err
		}
		if err := e.onDevice(ctx, e.check, e.runPlain, e.profile); err != nil {
			return err
		}
		e.cases = append(e.timings, e.cases...)
	}
	return nil
}
