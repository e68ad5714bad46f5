package modes

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/org/magpie-action/internal/config"
	"github.com/org/magpie-action/internal/read/harness"
	"github.com/org/magpie-action/internal/sampler"
	"github.com/org/magpie-action/internal/worker"
	"github.com/org/magpie-action/internal/worker/machine/gpu"
	"github.com/org/magpie-action/internal/worker/proc"
	"github.com/org/magpie-action/internal/worker/program"
	"github.com/org/magpie-action/report"
)

// A kernel is one of the task's kernels, and how far it has got.
type kernel struct {
	worker.Kernel
	info     report.Kernel
	jobs     [2][]*job
	commands []*command
	exams    map[string]*exam
	// fault is why a side cannot run at all.
	fault [2]*program.Fault
}

// onGPU reports whether either side's entry is for a GPU.
func (k *kernel) onGPU() bool {
	return k.Base.OnGPU() || k.Head != nil && k.Head.OnGPU()
}

// A command is one cell of a kernel's matrix.
type command struct {
	kernel *kernel
	name   string
	// halves is nil for a side whose matrix lacks the cell.
	halves [2]*half
	cases  []report.Case
}

func (c *command) id() string { return joinName(c.kernel.info.ID, c.name) }

// plan turns the kernels' entries into programs, without running any.
func (r *run) plan(ctx context.Context) error {
	for _, spec := range r.task.Kernels {
		k := &kernel{Kernel: spec, info: report.Kernel{ID: spec.Base.ID}}
		r.kernels = append(r.kernels, k)
		if k.Head == nil {
			continue
		}
		r.warnOfCheckout(k)
		k.info.TimedTestcase = len(k.Head.Bench) == 0 && k.Head.Serving == nil && !k.Head.CompileOnly() && !k.Head.UsesRunner()
		commands := map[string]*command{}
		if err := r.planSide(ctx, k, head, k.Head, commands); err != nil {
			return fmt.Errorf("kernel %s: %w", k.info.ID, err)
		}
		// Refusing base's entry would also refuse the change that mends it.
		if err := r.planSide(ctx, k, base, &k.Base, commands); err != nil {
			k.fault[base] = &program.Fault{Reason: err.Error()}
		}
	}
	return nil
}

func (r *run) planSide(ctx context.Context, k *kernel, which sampler.Side, entry *config.Kernel, commands map[string]*command) error {
	entry, err := r.withDefaultCompile(ctx, r.sides[which], entry)
	if err != nil {
		return err
	}
	p := &planner{run: r, kernel: k, which: which, side: r.sides[which], entry: entry, checks: map[string]*check{}}
	p.venv = entry.UsesVenv(p.side.Builds)
	// Pinning belongs to the comparison, not to a side.
	p.cpus = r.pickCPUs(cmp.Or(k.Head.CPUs, k.Base.CPUs))
	if entry.FailPattern != "" {
		if p.failPattern, err = regexp.Compile(entry.FailPattern); err != nil {
			return fmt.Errorf("fail_pattern: %w", err)
		}
	}
	jobs, err := p.jobs()
	if err != nil {
		return err
	}
	for _, cell := range entry.Matrix.Cells() {
		h, err := p.half(cell)
		if err != nil {
			return err
		}
		c := commands[cellKey(cell)]
		if c == nil {
			c = &command{kernel: k, name: cellName(cell)}
			commands[cellKey(cell)] = c
			k.commands = append(k.commands, c)
		}
		c.halves[which], h.command = h, c
	}
	for _, j := range jobs {
		if j = p.side.add(j); !slices.Contains(k.jobs[which], j) {
			k.jobs[which] = append(k.jobs[which], j)
		}
	}
	return nil
}

// pickCPUs takes CPUs from the top, since the first serves most interrupts.
// Runs on different GPUs of one machine get different ones.
func (r *run) pickCPUs(n int) []int {
	if n == 0 {
		return nil
	}
	all := proc.PinnableCPUs()
	if len(all) < n {
		r.warn("cpus is %d, but this machine can pin a process to %d: the runs were not pinned", n, len(all))
		return nil
	}
	slot := 0
	if gpus, _ := gpu.Limit(r.env); len(gpus) > 0 {
		slot, _ = strconv.Atoi(gpus[0])
	}
	end := len(all) - max(slot, 0)%(len(all)/n)*n
	return all[end-n : end]
}

// A planner makes the programs of one kernel on one side.
type planner struct {
	run         *run
	kernel      *kernel
	which       sampler.Side
	side        *side
	entry       *config.Kernel
	venv        bool
	cpus        []int
	failPattern *regexp.Regexp
	checks      map[string]*check
}

// program returns one of the entry's commands, for the given matrix values.
func (p *planner) program(key, meaning string, c config.Command, cell []config.Binding) (*program.Program, error) {
	env := p.side.envFor(p.entry.Env, cell, p.venv)
	dir, err := p.side.locate("working_dir", p.entry.WorkingDir, p.side.dir.Root(), env)
	return &program.Program{
		Key: key, TimeoutKey: "timeout", Meaning: meaning, Command: c, Dir: dir, Env: env,
		Timeout: p.entry.Timeout, CPUs: p.cpus, Keep: harness.MaxOutput, FailPattern: p.failPattern, Before: p.side.before,
	}, err
}

func (p *planner) testcase(cell []config.Binding) (*program.Program, error) {
	return p.program("testcase_command", "wrong answer", p.entry.Testcase, cell)
}

func (p *planner) half(cell []config.Binding) (h *half, err error) {
	switch {
	case p.entry.Serving != nil:
		return p.servingHalf(cell)
	case p.entry.CompileOnly():
		return p.resourceHalf(cell)
	}
	h = &half{side: p.side, options: p.entry.Output}
	h.options.Roots = []string{p.side.dir.Root(), p.side.dir.Path}
	if p.entry.UsesRunner() {
		if h.check, err = p.check(cell); err == nil {
			err = p.useRunner(h, cell)
		}
	} else if len(p.entry.Bench) == 0 {
		h.wallIfUnread = cmp.Or(h.options.Format, harness.Auto) == harness.Auto && p.entry.BenchOutput == ""
		h.bench, err = p.testcase(cell)
	} else if h.check, err = p.check(cell); err == nil {
		h.bench, err = p.program("bench_command", "did not finish", p.entry.Bench, cell)
	}
	if err == nil && strings.Contains(strings.Join(words(h.bench.Command), " "), "go test") {
		// Otherwise Go answers from its cache of results, and runs nothing.
		h.bench.Env["GOFLAGS"] = strings.TrimSpace("-count=1 " + h.bench.Env["GOFLAGS"])
	}
	if err == nil && h.candidate == nil {
		h.candidate, err = p.enter("bench", cell, h.bench)
	}
	if err == nil && p.entry.BenchOutput != "" {
		h.output, err = p.side.locate("bench_output", p.entry.BenchOutput, h.bench.Dir, h.bench.Env)
	}
	return h, err
}

// check returns the testcase that covers a cell, or nil if there is none.
func (p *planner) check(cell []config.Binding) (*check, error) {
	if len(p.entry.Testcase) == 0 {
		return nil, nil
	}
	// A test may read any of the entry's variables, though it names none.
	texts := slices.Concat(words(p.entry.Testcase), slices.Collect(maps.Values(p.entry.Env)), []string{p.entry.WorkingDir})
	for _, o := range p.entry.Answers.Outputs {
		texts = append(texts, o.Path)
	}
	// Where the benchmark takes a value from its environment, so may the test.
	passed := narrow(cell, p.entry.Env, words(p.entry.Bench))
	for _, b := range cell {
		if !slices.Contains(passed, b) {
			texts = append(texts, "$"+b.Name)
		}
	}
	cell = narrow(cell, p.entry.Env, texts)
	name := cellName(cell)
	if p.checks[name] == nil {
		prog, err := p.testcase(cell)
		if err != nil {
			return nil, err
		}
		c := &check{name: name, program: prog, generation: -1}
		if c.candidate, err = p.enter("check", cell, prog); err != nil {
			return nil, err
		}
		p.checks[name] = c
	}
	return p.checks[name], nil
}
