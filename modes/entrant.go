package modes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/org/magpie-action/internal/amd"
	"github.com/org/magpie-action/internal/config"
	"github.com/org/magpie-action/internal/read/harness"
	"github.com/org/magpie-action/internal/usage"
	"github.com/org/magpie-action/internal/worker"
	"github.com/org/magpie-action/internal/worker/profile"
	"github.com/org/magpie-action/internal/worker/program"
	"github.com/org/magpie-action/report"
)

// An entrant is a kernel that goes through the stages alone: one that is
// analyzed, or a variant before it meets the others.
type entrant struct {
	report.Analysis
	parent *run
	index  int
	entry  *config.Kernel
	side   *side
	view   *view // nil unless it is a variant
	// solo is a run whose only kernel is kernel, with a head and no base.
	solo   *run
	kernel *kernel
	// results is where its logs and profiles go, and is empty to keep none.
	results string
	// timings are the figures of one plain run.
	cases, timings []report.Case
}

// enter plans every kernel, so that bad config is refused before anything runs.
func (r *run) enter(ctx context.Context, host *side) ([]*entrant, error) {
	results := r.task.Results
	if results != "" {
		if err := errors.Join(os.MkdirAll(filepath.Join(results, "logs"), 0o777), os.MkdirAll(filepath.Join(results, "performance"), 0o777)); err != nil {
			r.warn("logs and profiles were not kept: %v", err)
			results = ""
		}
	}
	var entrants []*entrant
	s := &shelf{copies: map[version]string{}, latest: map[string]version{}, contested: map[string]bool{}, logs: map[string]bool{}}
	for i, spec := range r.task.Kernels {
		e := &entrant{parent: r, index: i, entry: spec.Head, side: new(*host), results: results}
		e.Analysis = report.Analysis{Kernel: e.entry.ID, Type: e.entry.Type, Correctness: unreached, Performance: unreached}
		if r.task.Mode == worker.Rank {
			dir, err := host.dir.Guest(fmt.Sprintf("%02d", i)) // paths of equal length
			if err != nil {
				return nil, err
			}
			e.side.dir, e.side.env = dir, host.env.With(dir.Env())
			e.view = &view{shelf: s}
			e.side.before = e.view.restore
		}
		if err := e.plan(ctx); err != nil {
			return nil, err
		}
		entrants = append(entrants, e)
	}
	return entrants, nil
}

// fork returns a run of one kernel between two sides, with r's surroundings.
func (r *run) fork(k worker.Kernel, b, h *side) *run {
	task := *r.task
	task.Kernels, task.Base = []worker.Kernel{k}, task.Head
	return &run{task: &task, trees: r.trees, store: r.store, env: r.env, node: r.node, emit: r.emit, sides: [2]*side{b, h}}
}

// absorb takes what a fork has learned of the machine.
func (e *entrant) absorb(fork *run) {
	for _, w := range fork.warnings {
		e.parent.warn("%s", w)
	}
	if len(fork.node.Devices) > 0 {
		e.parent.node = fork.node
	}
}

func (e *entrant) plan(ctx context.Context) error {
	e.side.name = e.Kernel
	e.solo = e.parent.fork(worker.Kernel{Base: *e.entry, Head: e.entry, Borrowed: true}, e.side, e.side)
	if err := e.solo.plan(ctx); err != nil {
		return err
	}
	e.kernel = e.solo.kernels[0]
	for _, j := range e.kernel.jobs[head] {
		j.program.Transcript, j.program.Before = e.log("compile"), nil
	}
	for _, c := range e.kernel.commands {
		c.halves[base] = nil
		h := c.halves[head]
		if h.check != nil {
			h.check.program.Transcript = e.log("testcase")
		}
		if h.bench != nil {
			h.bench.Transcript = e.log("bench")
			if e.checksAsItRuns(h) {
				h.bench.Transcript = e.log("testcase")
			}
		}
	}
	return nil
}

// fileName tells the entrant's files from the others'.
func (e *entrant) fileName() string { return strconv.Itoa(e.index) + "_" + amd.FileName(e.Kernel) }

func (e *entrant) log(stage string) string {
	if e.results == "" {
		return ""
	}
	return filepath.Join(e.results, "logs", e.fileName()+"."+stage+".log")
}

func (e *entrant) failed() bool {
	return slices.Contains([]report.State{e.Compile.State, e.Correctness.State, e.Performance.State}, report.StageFailed)
}

// fail records a fault in a stage, and as a case. name holds its matrix values.
func (e *entrant) fail(stage *report.Stage, name string, f *program.Fault) {
	f = e.side.tidy(f)
	e.cases = append(e.cases, e.solo.bareCase(e.kernel, name, report.Failed, f))
	if stage.State != report.StageFailed {
		*stage = report.Stage{State: report.StageFailed, Reason: f.Reason, Log: f.Log}
	}
}

// blame is fail for an error, which it returns unless the code is at fault.
func (e *entrant) blame(stage *report.Stage, name string, err error) error {
	if fault, ok := errors.AsType[*program.Fault](err); ok {
		e.fail(stage, name, fault)
		return nil
	}
	if errors.Is(err, harness.ErrConfig) {
		return usage.Errorf("kernel %s: %w", e.Kernel, err)
	}
	return err
}

func skipped(reason string) report.Stage {
	return report.Stage{State: report.StageSkipped, Reason: reason}
}

var (
	succeeded = report.Stage{State: report.StageSuccess}
	unreached = skipped("an earlier stage failed")
)

// isWrong reports whether a reason is about the answer, whichever command gave it.
func isWrong(reason string) bool { return strings.HasPrefix(reason, "wrong answer") }

// build runs the entrant's builds, less the named ones that shared has already.
func (e *entrant) build(ctx context.Context, shared map[string]*job) error {
	jobs := e.kernel.jobs[head]
	if len(jobs) == 0 {
		e.Compile = skipped("it has no compile_command")
		return nil
	}
	done, err := e.solo.turnToBuild(ctx)
	if err != nil {
		return err
	}
	defer done()
	for _, j := range jobs {
		if first := shared[j.recipe]; first != nil {
			j.fault = first.fault
		} else if j.named = e.namedFiles(j.program); j.shared {
			shared[j.recipe], err = j, e.solo.runJob(ctx, e.side, j)
		} else {
			err = e.solo.runJob(ctx, e.side, j)
		}
		if err != nil {
			return err
		}
		if j.failed() {
			break
		}
		for name := range j.made {
			if e.results != "" && strings.HasPrefix(e.side.dir.Abs(name), e.results+string(os.PathSeparator)) {
				delete(j.made, name)
			}
		}
	}
	if e.Compile = succeeded; !slices.ContainsFunc(jobs, (*job).failed) {
		failOverwritten(e.side.own)
		failSkipped(e.side.own)
	}
	if i := slices.IndexFunc(jobs, (*job).failed); i >= 0 {
		e.fail(&e.Compile, "", jobs[i].fault)
	}
	return nil
}

// onDevice goes through stages in one turn on the device, until one fails.
func (e *entrant) onDevice(ctx context.Context, stages ...func(context.Context) error) error {
	if e.failed() {
		return nil
	}
	done, err := e.solo.turnOnDevice(ctx)
	if err != nil {
		return err
	}
	defer done()
	if e.parent.task.Mode == worker.Analyze {
		defer e.solo.watchGPUs(ctx)()
	}
	for _, stage := range stages {
		if err := stage(ctx); err != nil || e.failed() {
			return err
		}
	}
	return nil
}

// checksAsItRuns reports whether what would be measured is itself the check.
func (e *entrant) checksAsItRuns(h *half) bool {
	return h.check == nil && len(e.entry.Bench) == 0 && !e.entry.CompileOnly()
}

// check runs each testcase once.
func (e *entrant) check(ctx context.Context) error {
	e.Correctness = skipped("it has no testcase_command")
	for _, c := range e.kernel.commands {
		h, name := c.halves[head], c.name
		var err error
		switch {
		case h.check != nil && h.check.generation != e.solo.generation:
			name = h.check.name
			e.solo.say(worker.StageCheck, "%s", joinName(e.Kernel, name))
			err = e.solo.warmCheck(ctx, h)
		case e.checksAsItRuns(h):
			e.solo.say(worker.StageCheck, "%s", c.id())
			if e.parent.task.Analysis.NoPerf && !e.entry.UsesRunner() {
				h.options.Format = harness.Wall
			}
			err = e.solo.warmHalf(ctx, h)
		default:
			continue
		}
		fault, _ := errors.AsType[*program.Fault](err)
		stage := &e.Correctness
		if fault != nil && strings.HasPrefix(fault.Reason, "no valid number") {
			stage = &e.Performance
		}
		if e.Correctness.State == report.StageSkipped {
			e.Correctness = succeeded
		}
		// After a hang, its other cells would each cost a timeout too.
		if err := e.blame(stage, name, err); err != nil || fault != nil && fault.Hung {
			return err
		}
	}
	if !e.failed() {
		e.Performance = skipped("--no-perf was given")
	}
	return nil
}

// runPlain runs each benchmark once with no profiler, and notes its figures.
func (e *entrant) runPlain(ctx context.Context) error {
	if e.parent.task.Analysis.NoPerf {
		return nil
	}
	e.Performance = skipped("it has no bench_command or prof_command, and no profiler fits it")
	for _, c := range e.kernel.commands {
		h := c.halves[head]
		if h.warm == nil {
			e.solo.say(worker.StageMeasure, "%s", c.id())
			if err := e.solo.warmHalf(ctx, h); err != nil {
				stage := &e.Performance
				if fault, ok := errors.AsType[*program.Fault](err); ok && isWrong(fault.Reason) {
					e.Performance, stage = unreached, &e.Correctness
				}
				return e.blame(stage, c.name, err)
			}
		}
		for _, row := range h.warm.Failed {
			e.fail(&e.Performance, joinName(c.name, row.Name), &program.Fault{Reason: "no valid number: " + row.Reason})
		}
		// A testcase's wall time is no measurement that anyone asked for.
		if e.failed() || h.warm.Format == harness.Wall && e.checksAsItRuns(h) {
			continue
		}
		e.Performance, e.kernel.info.Format = succeeded, h.warm.Format
		for _, m := range h.warm.Measurements {
			if m.Gates && len(e.timings) < maxCases/len(e.parent.task.Kernels) {
				e.timings = append(e.timings, e.solo.addedCase(c, m))
			}
		}
	}
	return nil
}

// profile runs each cell once more, under the profiler that fits.
func (e *entrant) profile(ctx context.Context) error {
	if e.parent.task.Analysis.NoPerf {
		return nil
	}
	p := &planner{run: e.solo, side: e.side, entry: e.entry}
	p.venv = e.entry.UsesVenv(e.side.Builds)
	for i, cell := range e.entry.Matrix.Cells() {
		// A profiler watches what would be measured.
		h := e.kernel.commands[i].halves[head]
		prog := h.bench
		if len(e.entry.Prof) > 0 {
			var err error
			if prog, err = p.program(profile.Custom, "no profile", e.entry.Prof, cell); err != nil {
				return err
			}
			if h.candidate != nil {
				prog.Env = h.candidate.seeded()
			}
		} else if prog == nil {
			return nil
		}
		tool := profile.Choose(e.entry, e.solo.node.GPUs, func(name string) bool { return prog.Env.LookPath(name, prog.Dir) != "" })
		if tool == "" {
			return nil
		}
		e.solo.say(worker.StageProfile, "%s, under %s", joinName(e.Kernel, cellName(cell)), tool)
		job := profile.Job{Tool: tool, Settings: e.entry.Performance, Program: prog, Dir: e.profileDir(tool, i)}
		found, err := job.Run(ctx)
		if found.Name = cellName(cell); e.results != "" {
			found.Dir = job.Dir
		}
		if found.Command != "" {
			e.Profiles = append(e.Profiles, found)
		}
		if err != nil {
			return e.blame(&e.Performance, found.Name, err)
		}
		e.Performance = succeeded
	}
	return nil
}

// profileDir is AMD's folder for the tool, with one inside it for each kernel
// and cell if there are several.
func (e *entrant) profileDir(tool string, cell int) string {
	parts := []string{cmp.Or(e.results, e.side.env["TMPDIR"]), "performance", strings.ReplaceAll(tool, "-", "_") + "_output"}
	if len(e.parent.task.Kernels) > 1 {
		parts = append(parts, e.fileName())
	}
	if len(e.entry.Matrix) > 0 {
		parts = append(parts, "cell"+strconv.Itoa(cell))
	}
	return filepath.Join(parts...)
}
