package analyze

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"strconv"

	"github.com/org/magpie-action/internal/amd"
	"github.com/org/magpie-action/internal/worker"
	"github.com/org/magpie-action/internal/worker/build"
	"github.com/org/magpie-action/internal/worker/machine"
	"github.com/org/magpie-action/internal/worker/plan"
	"github.com/org/magpie-action/internal/worker/side"
	"github.com/org/magpie-action/report"
)

// A Batch holds the kernels of a task that has one revision. They share its folder.
type Batch struct {
	Kernels []*Kernel
	// Watch has [Batch.Run] sample the GPUs for the report.
	Watch bool

	task    *worker.Task
	machine *machine.Machine
	log     *worker.Reporter
	// results is where logs and profiles go, and is empty to keep none.
	results string
	// sharedBuilds is as [build.Solo.Done].
	sharedBuilds map[string]*build.Job
}

// NewBatch returns a batch with no kernels, which the caller closes.
func NewBatch(task *worker.Task, m *machine.Machine, log *worker.Reporter) *Batch {
	return &Batch{task: task, machine: m, log: log, sharedBuilds: map[string]*build.Job{}}
}

// KeepFiles has the kernels that are added later leave their logs and profiles in
// the task's folder for results, if it has one.
func (b *Batch) KeepFiles() {
	dir := b.task.Results
	if dir == "" {
		return
	}
	if err := errors.Join(os.MkdirAll(filepath.Join(dir, "logs"), 0o777), os.MkdirAll(filepath.Join(dir, "performance"), 0o777)); err != nil {
		b.log.Warn("logs and profiles were not kept: %v", err)
		return
	}
	b.results = dir
}

// Add plans one of the task's kernels, on a side that is its own.
func (b *Batch) Add(ctx context.Context, spec worker.Kernel, s *side.Side) (*Kernel, error) {
	k := &Kernel{batch: b, fileName: strconv.Itoa(len(b.Kernels)) + "_" + amd.FileName(spec.ID())}
	builder := build.New(s, b.log)
	planner := &plan.Planner{
		Machine: b.machine, Log: b.log, Gate: b.task.Gate, Seed: b.task.Seed, Results: b.task.Results,
		Builders: build.Pair{side.Head: builder},
	}
	if b.results != "" {
		planner.Transcripts = filepath.Join(b.results, "logs", k.fileName)
	}
	var err error
	if k.Plan, err = planner.Plan(ctx, spec); err != nil {
		return nil, err
	}
	k.entry = k.Plan.Entries[side.Head]
	k.Record = NewRecord(k.Plan.Measure, k.entry.Type)
	k.Info = report.Kernel{ID: spec.ID(), TimedTestcase: k.Plan.TimesTestcase()}
	k.Builds = &build.Solo{Builder: builder, Entry: k.entry, Results: b.results, Done: b.sharedBuilds}
	for _, r := range k.Plan.Runners(side.Head) {
		if p := r.Program(); p != nil {
			k.Builds.Runs = append(k.Builds.Runs, p)
		}
	}
	b.Kernels = append(b.Kernels, k)
	return k, nil
}

// Build builds one kernel in a turn of its own, and records how that went.
func (b *Batch) Build(ctx context.Context, k *Kernel) error {
	if k.Builds.Needed() {
		done, err := b.machine.TurnToBuild(ctx)
		if err != nil {
			return err
		}
		defer done()
		if err := k.Builds.Build(ctx); err != nil {
			return err
		}
	}
	k.noteBuild()
	return nil
}

// BuildVariants builds all the kernels, as [build.Variants] describes.
func (b *Batch) BuildVariants(ctx context.Context, scratch string) (restore func() error, err error) {
	var builds []*build.Solo
	for _, k := range b.Kernels {
		builds = append(builds, k.Builds)
	}
	done, err := b.machine.TurnToBuild(ctx)
	if err != nil {
		return nil, err
	}
	defer done()
	restore, err = build.Variants(ctx, builds, scratch)
	for _, k := range b.Kernels {
		k.noteBuild()
	}
	return restore, err
}

// Run takes a kernel through steps in one turn on its device, until it fails.
func (b *Batch) Run(ctx context.Context, k *Kernel, steps ...func(context.Context) error) error {
	if k.Failed() {
		return nil
	}
	done, err := b.machine.TurnToRun(ctx, []worker.Kernel{k.Plan.Spec})
	if err != nil {
		return err
	}
	defer done()
	if b.Watch {
		defer b.machine.WatchGPUs(ctx)()
	}
	for _, step := range steps {
		if err := step(ctx); err != nil || k.Failed() {
			return err
		}
	}
	return nil
}

// Report returns the kernels' records.
func (b *Batch) Report() *report.Report {
	rep := &report.Report{}
	for _, k := range b.Kernels {
		k.Info.HeadLog = cmp.Or(k.Info.HeadLog, k.Plan.Log(side.Head))
		rep.Kernels = append(rep.Kernels, k.Info)
		rep.Cases = append(rep.Cases, k.Cases...)
		rep.Analyses = append(rep.Analyses, k.Analysis)
	}
	return rep
}

// Close closes the kernels' runners.
func (b *Batch) Close() (err error) {
	for _, k := range b.Kernels {
		err = errors.Join(err, k.Plan.Close())
	}
	return err
}
