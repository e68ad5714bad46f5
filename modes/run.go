// Package modes does a task's work on the worker, the same under every
// executor.
//
// [Run] writes each side's tree to a folder of its own, builds both, waits for
// a turn on the device, checks and warms up each command, and has the sampler
// measure them. A fault of the code under test becomes a case of the report.
// Only bad config and failures of the machinery are errors.
//
// Choosing the kernels and the policy comes before, on the driver, and deciding
// the report's verdict comes after.
package modes

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/org/magpie-action/internal/environ"
	"github.com/org/magpie-action/internal/sampler"
	"github.com/org/magpie-action/internal/tree"
	"github.com/org/magpie-action/internal/worker"
	"github.com/org/magpie-action/internal/worker/machine"
	"github.com/org/magpie-action/internal/worker/machine/gpu"
	"github.com/org/magpie-action/internal/worker/workspace"
	"github.com/org/magpie-action/report"
)

const (
	base = sampler.Base
	head = sampler.Head
)

// A run is the state of one task.
type run struct {
	task    *worker.Task
	trees   tree.Source
	store   *workspace.Store
	env     environ.Env // the worker's own, cleaned
	node    report.Node
	sides   [2]*side
	kernels []*kernel
	// generation counts the times that the sides' caches have been emptied.
	generation int
	// pair counts the pairs of the command that is running, and is 0 in warm-up.
	pair    int
	serving serving

	mu         sync.Mutex // guards the rest
	emit       func(worker.Event)
	lastStatus time.Time
	warnings   []string
}

// Run carries out the task, calling emit from one goroutine at a time. The
// report has its cases, kernels, node and warnings filled in.
func Run(ctx context.Context, task *worker.Task, trees tree.Source, emit func(worker.Event)) (rep *report.Report, err error) {
	if !slices.Contains([]string{worker.Compare, worker.Calibrate, worker.Analyze, worker.Rank, worker.Benchmark}, task.Mode) {
		return nil, fmt.Errorf("this worker does not know the mode %q: it is older than the driver", task.Mode)
	}
	r := &run{task: task, trees: trees, emit: emit}
	r.env = environ.Parse(os.Environ()).Clean(task.PassEnv).Isolate(task.PassEnv)
	if r.store, err = workspace.Open(); err != nil {
		return nil, err
	}
	defer r.release(ctx)
	if task.Mode == worker.Analyze || task.Mode == worker.Rank {
		return r.analyze(ctx)
	}
	if task.Mode == worker.Benchmark {
		return r.benchmark(ctx)
	}
	if err := r.lease(ctx); err != nil {
		return nil, err
	}
	if err := r.plan(ctx); err != nil {
		return nil, err
	}
	if err := r.build(ctx); err != nil {
		return nil, err
	}
	if err := r.prepareServers(ctx); err != nil {
		return nil, err
	}
	r.node = machine.Describe(ctx, r.env, r.wantsGPU())
	return r.exercise(ctx)
}

// exercise does all that needs the device, in one turn on it.
func (r *run) exercise(ctx context.Context) (*report.Report, error) {
	done, err := r.turnOnDevice(ctx)
	if err != nil {
		return nil, err
	}
	defer done()

	cached, err := r.warmUp(ctx)
	if err != nil {
		return nil, err
	}
	b, err := r.newBench(cached)
	if err != nil {
		return nil, err
	}
	watched := r.watchGPUs(ctx)
	err = b.measure(ctx)
	watched()
	if err != nil {
		return nil, err
	}
	if err := b.explainServers(ctx); err != nil {
		return nil, err
	}
	rep := &report.Report{Nodes: []report.Node{r.node}}
	if r.task.Mode == worker.Calibrate {
		if rep.Calibrations, err = b.calibrate(ctx); err != nil {
			return nil, err
		}
	}
	for _, k := range r.kernels {
		k.info.BaseLog, k.info.HeadLog = r.logOf(k, base), r.logOf(k, head)
		cases := r.casesOf(k)
		r.explainResources(k, cases)
		rep.Kernels, rep.Cases = append(rep.Kernels, k.info), append(rep.Cases, cases...)
	}
	rep.Warnings = r.warnings
	return rep, nil
}

func (r *run) turnToBuild(ctx context.Context) (done func(), err error) {
	return r.store.Turn(ctx, workspace.Need{Build: true}, func() { r.say(worker.StageWait, "another run on this machine is measuring") })
}

func (r *run) turnOnDevice(ctx context.Context) (done func(), err error) {
	return r.store.Turn(ctx, r.need(), func() { r.say(worker.StageWait, "another run on this machine is using the device") })
}

func (r *run) wantsGPU() bool {
	return slices.ContainsFunc(r.kernels, (*kernel).onGPU)
}

// need says which devices must be free of other runs.
func (r *run) need() workspace.Need {
	visible, limited := gpu.Limit(r.env)
	hasGPU := len(visible) > 0 || len(r.node.GPUs) > 0
	need := workspace.Need{CPU: !hasGPU || slices.ContainsFunc(r.kernels, func(k *kernel) bool { return !k.onGPU() })}
	if hasGPU && r.wantsGPU() {
		need.GPUs, need.AllGPUs = visible, !limited
	}
	return need
}

// release hands back the sides' folders. A stopped run has seconds to live, so
// it leaves trimming the cache to the next.
func (r *run) release(ctx context.Context) {
	err := os.RemoveAll(r.serving.scratch)
	for _, s := range r.sides {
		if s != nil {
			err = errors.Join(err, s.dir.Release())
		}
	}
	if err != nil {
		r.say(worker.StageClean, "could not tidy the build folders: %v", err)
	}
	if ctx.Err() == nil {
		r.store.Trim()
	}
}

// say tells the driver of something that happened.
func (r *run) say(stage worker.Stage, format string, args ...any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.emit(worker.Event{Stage: stage, Text: fmt.Sprintf(format, args...)})
}

// statusEvery keeps the driver from waking up in the middle of every timed run.
const statusEvery = 200 * time.Millisecond

// status tells the driver what is going on, unless it has just been told.
func (r *run) status(stage worker.Stage, format string, args ...any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if time.Since(r.lastStatus) >= statusEvery {
		r.lastStatus = time.Now()
		r.emit(worker.Event{Stage: stage, Text: fmt.Sprintf(format, args...), Transient: true})
	}
}

// warn adds a warning to the report, once.
func (r *run) warn(format string, args ...any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if w := fmt.Sprintf(format, args...); !slices.Contains(r.warnings, w) {
		r.warnings = append(r.warnings, w)
	}
}
