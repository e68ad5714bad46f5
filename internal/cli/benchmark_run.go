package cli

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/org/magpie-action/internal/amd"
	"github.com/org/magpie-action/internal/config"
	"github.com/org/magpie-action/internal/gate"
	"github.com/org/magpie-action/internal/usage"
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
	dir, err := amd.Workspace(b.parent, "benchmark_"+entry.Serving.Framework, time.Now())
	if err == nil {
		req.Results, err = filepath.EvalSymlinks(dir)
	}
	if err != nil {
		return nil, usage.Errorf("--output-dir: %w", err)
	}
	rep, err := gate.Benchmark(ctx, req, entry)
	if err != nil {
		_ = os.Remove(dir) // only if it is empty
		return nil, err
	}
	rep.Workspace, b.workspaces = dir, append(b.workspaces, dir)
	for _, k := range rep.Kernels {
		if k.Serving != nil {
			k.Serving.Workspace = dir
		}
	}
	files, err := amd.BenchmarkFiles(dir, &entry, rep)
	// Or else its logs and traces would be a part of the next working tree that is compared.
	files[".gitignore"] = []byte("*\n")
	for name, content := range files {
		err = errors.Join(err, gate.SaveFile(filepath.Join(dir, name), content))
	}
	b.saveErr = errors.Join(b.saveErr, err, gate.Save(rep, dir))
	return rep, nil
}
