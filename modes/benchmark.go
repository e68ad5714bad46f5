package modes

import (
	"context"
	"encoding/json"
	"errors"
	"os"

	"github.com/org/magpie-action/internal/worker"
	"github.com/org/magpie-action/internal/worker/machine"
	"github.com/org/magpie-action/internal/worker/machine/gpu"
	"github.com/org/magpie-action/internal/worker/serving/loadgen"
	"github.com/org/magpie-action/internal/worker/serving/serve"
	"github.com/org/magpie-action/report"
)

// benchmark carries out the mode [Benchmark], whose task has one entry.
func (r *run) benchmark(ctx context.Context) (*report.Report, error) {
	host, err := r.leaseOne(ctx)
	if err != nil {
		return nil, err
	}
	if _, err := os.Stat(host.dir.Root()); err != nil {
		host.dir.Roam(".") // the caller's folder is on another machine
	}
	e := &entrant{parent: r, entry: r.task.Kernels[0].Head, side: host}
	e.Kernel = e.entry.ID
	if err := e.plan(ctx); err != nil {
		return nil, err
	}
	defer func() { r.serving.scratch = e.solo.serving.scratch }()
	e.kernel.info.Serving = &report.Serving{Framework: e.entry.Serving.Framework, Model: e.entry.Serving.Model, Files: r.task.Results}
	if err := e.build(ctx, map[string]*job{}); err != nil {
		return nil, err
	}
	if !e.failed() {
		if err := e.solo.prepareServers(ctx); err != nil {
			return nil, err
		}
	}
	e.solo.node = machine.Describe(ctx, e.solo.env, e.entry.OnGPU())
	if err := e.onDevice(ctx, e.serve, e.serveProfiled); err != nil {
		return nil, err
	}
	if e.kernel.info.HeadLog == "" {
		e.kernel.info.HeadLog = e.solo.logOf(e.kernel, head)
	}
	e.kernel.info.Serving.Starts = e.server().starts
	return &report.Report{Nodes: []report.Node{e.solo.node}, Kernels: []report.Kernel{e.kernel.info}, Cases: e.cases, Warnings: e.solo.warnings}, nil
}

func (e *entrant) server() *server { return e.solo.serving.of(e.kernel, head) }

// serve starts the server once, with no profiler, and notes what each load measured.
func (e *entrant) serve(ctx context.Context) error {
	s, c := e.server(), e.kernel.commands[0]
	e.solo.say(worker.StageServe, "%s, %s", e.Kernel, plural(len(s.Loads), "load"))
	results, err := e.monitored(ctx, s)
	e.kernel.info.HeadLog = e.solo.logOf(e.kernel, head)
	for i, result := range results {
		data, err := json.Marshal(result)
		if err != nil {
			return err
		}
		e.kernel.info.Serving.Loads = append(e.kernel.info.Serving.Loads, report.Load{Name: s.Loads[i].Name, Result: data})
	}
	if err != nil {
		return e.blame(&e.Performance, "", err)
	}
	read, err := s.read(results, c.halves[head].options)
	if err != nil {
		return e.blame(&e.Performance, "", err)
	}
	for _, m := range read.Measurements {
		if m.Gates {
			e.cases = append(e.cases, e.solo.addedCase(c, m))
		}
	}
	return nil
}

// monitored starts the server while its GPUs are sampled.
func (e *entrant) monitored(ctx context.Context, s *server) ([]*loadgen.Result, error) {
	if s.MonitorEvery == 0 || s.GPUs == 0 {
		return e.solo.start(ctx, s, serve.Batch{Loads: s.Loads})
	}
	monitor := gpu.Watch(ctx, s.Env, s.MonitorEvery)
	results, err := e.solo.start(ctx, s, serve.Batch{Loads: s.Loads})
	if seen := monitor.Stop(); seen.SampleCount > 0 {
		var jsonErr error
		if e.kernel.info.Serving.GPUMonitor, jsonErr = json.Marshal(seen); jsonErr != nil {
			return results, errors.Join(jsonErr, err)
		}
		e.solo.noteDevices(seen)
	}
	return results, err
}

func (e *entrant) serveProfiled(ctx context.Context) error {
	s := e.server()
	if !s.Profile {
		if s.Gap.Enabled {
			e.solo.warn("%s: gap_analysis has no traces to read: enable profiler.torch_profiler", e.Kernel)
		}
		return nil
	}
	analysis, err := e.solo.profile(ctx, s, s.Loads[0], s.Gap)
	if analysis != nil {
		analysis.All, analysis.Unlisted = nil, 0 // only a comparison needs them
		e.kernel.info.Serving.GapAnalysis, err = json.Marshal(analysis)
	}
	return err
}
