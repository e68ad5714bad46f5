package cli

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/org/magpie-action/internal/amd"
	"github.com/org/magpie-action/internal/config"
	"github.com/org/magpie-action/internal/gate"
	"github.com/org/magpie-action/report"
)

// A benchmarkRun runs benchmarks one after another, each into a workspace of its own.
type benchmarkRun struct {
	parent     string
	workspaces []string
	saveErr    error
}

// do is a [gateFunc] whose report covers them all.
func (b *benchmarkRun) do(ctx context.Context, req gate.Request) (all *report.Report, err error) {
	entries, err := gate.Benchmarks(req)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		rep, err := b.one(ctx, req, entry)
		if err != nil {
			return nil, err
		}
		if all == nil {
			all = rep
			continue
		}
		all.Kernels, all.Cases, all.Seconds = append(all.Kernels, rep.Kernels...), append(all.Cases, rep.Cases...), all.Seconds+rep.Seconds
		all.Error = strings.TrimSpace(all.Error + "\n" + rep.Error)
		all.Warnings = append(all.Warnings, slices.DeleteFunc(rep.Warnings, func(w string) bool { return slices.Contains(all.Warnings, w) })...)
		all.Nodes = append(all.Nodes, slices.DeleteFunc(rep.Nodes, func(n report.Node) bool {
			return slices.ContainsFunc(all.Nodes, func(m report.Node) bool { return n.Host == m.Host && n.Executor == m.Executor })
		})...)
	}
	all.Decide()
	return all, nil
}

func (b *benchmarkRun) one(ctx context.Context, req gate.Request, entry config.Kernel) (*report.Report, error) {
	w := &workspace{parent: b.parent, name: "benchmark_" + entry.Serving.Framework}
	w.files = func(rep *report.Report) (map[string][]byte, error) {
		b.workspaces = append(b.workspaces, rep.Workspace)
		for _, k := range rep.Kernels {
			if k.Serving != nil {
				k.Serving.Workspace = rep.Workspace
			}
		}
		return amd.BenchmarkFiles(rep.Workspace, &entry, rep)
	}
	rep, err := w.around(func(ctx context.Context, req gate.Request) (*report.Report, error) {
		return gate.Benchmark(ctx, req, entry)
	})(ctx, req)
	b.saveErr = errors.Join(b.saveErr, w.saveErr)
	return rep, err
}
