// Package modes does a task's work on the worker, the same under every executor.
//
// [Run] looks at the task's mode once. Each mode is a function that calls the
// stages under internal/worker in order: plan, build, check, warm up, measure,
// explain. A fault of the code under test becomes a case of the report. Only bad
// config and failures of the machinery are errors.
//
// Choosing the kernels and the policy comes before, on the driver, and deciding
// the report's verdict comes after.
package modes

import (
	"context"
	"fmt"
	"slices"

	"github.com/org/magpie-action/internal/tree"
	"github.com/org/magpie-action/internal/worker"
	"github.com/org/magpie-action/internal/worker/machine"
	"github.com/org/magpie-action/report"
)

// Run carries out the task, calling emit from one goroutine at a time. The
// report has its cases, kernels, node and warnings filled in, and its error if some
// kernel could be neither passed nor blamed.
func Run(ctx context.Context, task *worker.Task, trees tree.Source, emit func(worker.Event)) (*report.Report, error) {
	mode := map[string]func(context.Context, *taskRun) (*report.Report, error){
		worker.Compare:   compare,
		worker.Calibrate: calibrate,
		worker.Analyze:   analyzeEach,
		worker.Rank:      rankVariants,
		worker.Benchmark: benchmark,
	}[task.Mode]
	if mode == nil {
		return nil, fmt.Errorf("this worker does not know the mode %q", task.Mode)
	}
	log := &worker.Reporter{Emit: emit}
	m, err := machine.Open(task, log)
	if err != nil {
		return nil, err
	}
	var rep *report.Report
	err = m.WithRoom(func(m *machine.Machine) (err error) {
		r := &taskRun{task: task, trees: trees, machine: m, log: log}
		defer r.cleanUp(ctx)
		if rep, err = mode(ctx, r); err == nil {
			rep.Nodes = []report.Node{m.Node}
			rep.Warnings = log.Warnings()
		}
		return err
	})
	return rep, err
}

// A taskRun is a task on this machine.
type taskRun struct {
	task    *worker.Task
	trees   tree.Source
	machine *machine.Machine
	log     *worker.Reporter
	closers []func() error
}

// atEnd has f called when the task is over, ahead of those given before it.
func (r *taskRun) atEnd(f func() error) { r.closers = append(r.closers, f) }

// cleanUp hands back what the task held. A stopped task has seconds to live, so
// it leaves trimming the cache to the next.
func (r *taskRun) cleanUp(ctx context.Context) {
	for _, f := range slices.Backward(r.closers) {
		if err := f(); err != nil {
			r.log.Say(worker.StageClean, "could not tidy the build folders: %v", err)
		}
	}
	if ctx.Err() == nil {
		r.machine.Store.Trim()
	}
}
