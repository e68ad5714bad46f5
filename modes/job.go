package modes

import (
	"fmt"
	"slices"

	"github.com/org/magpie-action/internal/config"
	"github.com/org/magpie-action/internal/usage"
	"github.com/org/magpie-action/internal/worker/program"
	"github.com/org/magpie-action/internal/worker/workspace"
)

// A job is one build on one side.
type job struct {
	name   string
	family string // the kernel, for a compile command
	// recipe is a digest of all in the config that bears on what it makes.
	recipe  string
	program *program.Program
	shared  bool   // it runs before the kernels' own compile commands
	after   []*job // these must have succeeded

	// named lists files outside its folder that it may write.
	named []string

	cached bool
	made   workspace.Made // nil unless it has just run
	digest string         // of what it made, now or when it was cached
	fault  *program.Fault
}

// add returns the side's job with j's recipe, which is j if it is the first.
func (s *side) add(j *job) *job {
	list := &s.own
	if j.shared {
		list = &s.shared
	}
	if same := s.find(j.recipe); same != nil {
		return same
	}
	for i, needed := range j.after {
		j.after[i] = s.find(needed.recipe)
	}
	*list = append(*list, j)
	return j
}

func (s *side) jobs() []*job { return slices.Concat(s.shared, s.own) }

func (s *side) find(recipe string) *job {
	for _, j := range s.jobs() {
		if j.recipe == recipe {
			return j
		}
	}
	return nil
}

// jobs returns the builds that the kernel needs, in order.
func (p *planner) jobs() ([]*job, error) {
	var shared, own []*job
	if p.venv {
		shared = append(shared, p.venvJob())
	}
	for _, name := range p.entry.Builds {
		j, err := p.namedJob(name)
		if err != nil {
			return nil, fmt.Errorf("build %s: %w", name, err)
		}
		j.after = slices.Clone(shared)
		shared = append(shared, j)
	}
	if len(p.entry.Compile) == 0 {
		return shared, nil
	}
	seen := map[string]bool{}
	for _, cell := range p.entry.Matrix.Cells() {
		cell = narrow(cell, p.entry.Env, append(words(p.entry.Compile), p.entry.WorkingDir))
		if seen[cellName(cell)] {
			continue
		}
		seen[cellName(cell)] = true
		j, err := p.compileJob(cell, shared)
		if err != nil {
			return nil, err
		}
		own = append(own, j)
	}
	return append(shared, own...), nil
}

const (
	didNotBuild = "did not build"
	venvRecipe  = "venv"
)

func (p *planner) venvJob() *job {
	return &job{name: "venv: true", recipe: venvRecipe, shared: true, program: &program.Program{
		Key: "python3 -m venv", TimeoutKey: "compile_timeout", Meaning: "has no Python environment",
		Command: config.Command{{Argv: p.side.dir.VenvCommand()}},
		// The tree's own modules must not shadow the standard library's.
		Dir: p.side.env["TMPDIR"], Env: p.side.env, Timeout: p.entry.CompileTimeout,
	}}
}

func (p *planner) namedJob(name string) (*job, error) {
	b := p.side.Builds[name]
	env := p.side.envFor(b.Env, nil, b.Venv)
	dir, err := p.side.locate("working_dir", b.WorkingDir, p.side.dir.Root(), env)
	if err != nil {
		return nil, err
	}
	return &job{
		name: "build " + name, shared: true,
		recipe: workspace.Digest(name, b.Command, b.WorkingDir, b.Env, b.Venv, p.side.toolchain(b.Env, b.Command)),
		program: &program.Program{
			Key: "builds." + name, TimeoutKey: "its timeout", Meaning: didNotBuild,
			Command: b.Command, Dir: dir, Env: env, Timeout: b.Timeout,
		},
	}, refuseSharedInstall(b.Command, b.Venv)
}

func (p *planner) compileJob(cell []config.Binding, shared []*job) (*job, error) {
	e := p.entry
	prog, err := p.program("compile_command", didNotBuild, e.Compile, cell)
	if err != nil {
		return nil, err
	}
	prog.TimeoutKey, prog.Timeout = "compile_timeout", e.CompileTimeout
	prog.CPUs, prog.Keep, prog.FailPattern = nil, 0, nil
	var needs []string
	for _, j := range shared {
		needs = append(needs, j.recipe)
	}
	return &job{
		name: joinName(e.ID, cellName(cell)), program: prog, after: slices.Clone(shared),
		family: e.ID, recipe: workspace.Digest(e.Compile, e.WorkingDir, e.Env, cell, needs, p.side.toolchain(e.Env, e.Compile)),
	}, refuseSharedInstall(e.Compile, p.venv)
}

// refuseSharedInstall stops what the loader only warns of.
func refuseSharedInstall(c config.Command, venv bool) error {
	if err := config.CheckInstall(c, venv); err != nil {
		return usage.Errorf("%w", err)
	}
	return nil
}
