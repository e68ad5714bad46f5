package build

import (
	"fmt"
	"maps"
	"slices"

	"github.com/org/magpie-action/internal/config"
	"github.com/org/magpie-action/internal/usage"
	"github.com/org/magpie-action/internal/worker/program"
	"github.com/org/magpie-action/internal/worker/side"
	"github.com/org/magpie-action/internal/worker/workspace"
	"github.com/org/magpie-action/report"
)

// A Job is one build on one side: the Python environment, an entry under builds,
// or a kernel's compile_command for some matrix values.
type Job struct {
	Program *program.Program
	// Kernel is the id of the kernel whose compile_command it is. It is empty for
	// a build that kernels share, which runs ahead of those.
	Kernel string

	name string
	// recipe is a digest of all in the config that bears on what the job makes.
	recipe string
	vars   map[string]string // its entry's env
	after  []*Job            // these must have succeeded
	// watch lists files outside its working folder that it may write.
	watch []string

	reused bool // an earlier run built it, so this one did not
	// wrote holds the files that it wrote in this run, and is nil if it has not run.
	wrote workspace.Made
	// made adds to wrote the files that it wrote in earlier runs and left alone.
	made  workspace.Made
	fault *program.Fault
	// failures counts the tries in which it failed, and littered means that the
	// latest of them changed something in the side's folder.
	failures int
	littered bool
}

// Shared reports whether the job is a build that several kernels may name.
func (j *Job) Shared() bool { return j.Kernel == "" }

// MakesVenv reports whether the job makes the side's Python environment.
func (j *Job) MakesVenv() bool { return j.recipe == venvRecipe }

func (j *Job) failed() bool { return j.fault != nil }

// due reports whether the job has yet to succeed in the folder as it now is.
func (j *Job) due() bool { return !j.reused && (j.wrote == nil || j.failed()) }

const venvRecipe = "venv"

// Jobs are the builds that one kernel needs on one side, in order.
type Jobs []*Job

// A Result is what a kernel's builds came to on one side.
type Result struct {
	// Fault is that of the first build that failed, or nil.
	Fault *program.Fault
	// Reused means that there are builds, and that none had to run.
	Reused bool
	// Made holds the files that they made, in this run or an earlier one. The
	// Python environment is not among them.
	Made workspace.Made
}

// Result returns what the jobs have come to so far.
func (jobs Jobs) Result() Result {
	r := Result{Reused: len(jobs) > 0, Made: workspace.Made{}}
	for _, j := range jobs {
		if r.Fault == nil {
			r.Fault = j.fault
		}
		r.Reused = r.Reused && j.reused
		if !j.MakesVenv() {
			maps.Copy(r.Made, j.made)
		}
	}
	return r
}

// Recipes identifies the jobs by all in the config that bears on what they make.
func (jobs Jobs) Recipes() (all string) {
	for _, j := range jobs {
		all += j.recipe
	}
	return all
}

// Texts returns all in the config by which the jobs may name a file or a variable.
func (jobs Jobs) Texts() (texts []string) {
	for _, j := range jobs {
		for _, text := range j.Program.Command.Texts() {
			texts = append(texts, text, j.Program.Env.Expand(text))
		}
		for name, value := range j.vars {
			texts = append(texts, value, j.Program.Env[name])
		}
	}
	return texts
}

// jobsOf returns the builds that an entry needs.
func jobsOf(e *side.Entry) (Jobs, error) {
	var shared, own Jobs
	if e.Venv() {
		shared = append(shared, venvJob(e))
	}
	for _, name := range e.Builds {
		j, err := namedJob(e.Side, name)
		if err != nil {
			return nil, fmt.Errorf("build %s: %w", name, err)
		}
		j.after = slices.Clone(shared)
		shared = append(shared, j)
	}
	if len(e.Compile) == 0 {
		return shared, nil
	}
	seen := map[string]bool{}
	for _, cell := range e.Matrix.Cells() {
		cell = e.UsedPart(cell, append(e.Compile.Texts(), e.WorkingDir)...)
		if seen[cell.Name()] {
			continue
		}
		seen[cell.Name()] = true
		j, err := compileJob(e, cell, shared)
		if err != nil {
			return nil, err
		}
		own = append(own, j)
	}
	return append(shared, own...), nil
}

func venvJob(e *side.Entry) *Job {
	role := program.Compile.As("python3 -m venv", "compile_timeout")
	role.Meaning = "has no Python environment"
	return &Job{name: "venv: true", recipe: venvRecipe, Program: &program.Program{
		Role: role, Command: config.Command{{Argv: e.Side.Dir.VenvCommand()}},
		// The tree's own modules must not shadow the standard library's.
		Dir: e.Side.Env["TMPDIR"], Env: e.Side.Env, Timeout: e.CompileTimeout,
	}}
}

func namedJob(s *side.Side, name string) (*Job, error) {
	b := s.Builds[name]
	env := s.EnvWith(b.Env, nil, b.Venv)
	dir, err := s.Locate("working_dir", b.WorkingDir, s.Dir.Root(), env)
	if err != nil {
		return nil, err
	}
	return &Job{
		name:   "build " + name,
		recipe: workspace.Digest(name, b.Command, b.WorkingDir, b.Env, b.Venv),
		vars:   b.Env,
		Program: &program.Program{
			Role: program.Compile.As("builds."+name, "its timeout"), Command: s.Command(b.Command), Dir: dir, Env: env, Timeout: b.Timeout,
		},
	}, refuseSharedInstall(b.Command, b.Venv)
}

func compileJob(e *side.Entry, cell config.Cell, shared Jobs) (*Job, error) {
	dir, env, err := e.DirAndEnv(cell)
	if err != nil {
		return nil, err
	}
	var needs []string
	for _, j := range shared {
		needs = append(needs, j.recipe)
	}
	return &Job{
		Kernel: e.ID, name: report.JoinName(e.ID, cell.Name()), after: slices.Clone(shared),
		recipe:  workspace.Digest(e.Compile, e.WorkingDir, e.Env, cell, needs),
		vars:    e.Env,
		Program: &program.Program{Role: program.Compile, Command: e.Compile, Dir: dir, Env: env, Timeout: e.CompileTimeout},
	}, refuseSharedInstall(e.Compile, e.Venv())
}

// refuseSharedInstall stops what the config's loader only warns of.
func refuseSharedInstall(c config.Command, venv bool) error {
	if err := config.CheckInstall(c, venv); err != nil {
		return usage.Errorf("%w", err)
	}
	return nil
}
