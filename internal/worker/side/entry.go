package side

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/org/magpie-action/internal/config"
	"github.com/org/magpie-action/internal/environ"
	"github.com/org/magpie-action/internal/read/harness"
	"github.com/org/magpie-action/internal/worker/program"
)

// An Entry is a kernel's entry in the config, on one side.
type Entry struct {
	*config.Kernel
	Side *Side
	// Pinned lists the CPUs that tests and benchmarks run on, or is nil for any.
	Pinned []int
	// Transcripts, if set, starts the paths of the files that keep all that the
	// commands print.
	Transcripts string

	failPattern *regexp.Regexp
}

// Bind returns the entry k on this side.
func (s *Side) Bind(k *config.Kernel) (e *Entry, err error) {
	e = &Entry{Kernel: s.redirectEntry(k), Side: s}
	if k.FailPattern != "" {
		if e.failPattern, err = regexp.Compile(k.FailPattern); err != nil {
			return nil, fmt.Errorf("fail_pattern: %w", err)
		}
	}
	return e, nil
}

// Venv reports whether the entry's commands run in the side's Python environment.
func (e *Entry) Venv() bool { return e.UsesVenv(e.Side.Builds) }

// DirAndEnv returns the working folder and the environment of the entry's
// commands for one cell of its matrix.
func (e *Entry) DirAndEnv(cell config.Cell) (dir string, env environ.Env, err error) {
	env = e.Side.EnvWith(e.Env, cell, e.Venv())
	dir, err = e.Side.Locate("working_dir", e.WorkingDir, e.Side.Dir.Root(), env)
	return dir, env, err
}

// Program returns a test, a benchmark or a profiler of the entry, for one cell.
func (e *Entry) Program(role program.Role, c config.Command, cell config.Cell) (*program.Program, error) {
	dir, env, err := e.DirAndEnv(cell)
	return &program.Program{
		Role: role, Command: c, Dir: dir, Env: env,
		Timeout: e.Timeout, CPUs: e.Pinned, Keep: harness.MaxOutput, FailPattern: e.failPattern, Before: e.Side.Restore,
	}, err
}

// Transcript returns the file for all that the commands of a stage print, or ""
// if that is not kept.
func (e *Entry) Transcript(stage string) string {
	if e.Transcripts == "" {
		return ""
	}
	return e.Transcripts + "." + stage + ".log"
}

// UsedPart returns the part of a cell that texts mention, directly or through the
// entry's env. A build or a test runs once for each such part, and not for each cell.
func (e *Entry) UsedPart(cell config.Cell, texts ...string) config.Cell {
	if len(cell) == 0 {
		return nil
	}
	used := map[string]bool{}
	for queue := slices.Clone(texts); len(queue) > 0; queue = queue[1:] {
		for _, name := range environ.Mentions(queue[0]) {
			if !used[name] {
				used[name] = true
				queue = append(queue, e.Env[name])
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(cell), func(b config.Binding) bool { return !used[b.Name] })
}

// EnvWith returns the environment of a command whose config has the env block
// vars, for one cell of a matrix.
func (s *Side) EnvWith(vars map[string]string, cell config.Cell, venv bool) environ.Env {
	env := s.Env.With(nil)
	for _, b := range cell {
		env[b.Name] = s.redirect(b.Value)
	}
	if venv {
		env = env.Overlay(map[string]string{"VIRTUAL_ENV": s.Dir.Venv(), "PATH": filepath.Join(s.Dir.Venv(), "bin")})
	} else if len(s.importDirs) > 0 {
		var dirs []string
		for _, dir := range s.importDirs {
			dirs = append(dirs, filepath.Join(s.Dir.Root(), dir))
		}
		env = env.Overlay(map[string]string{"PYTHONPATH": strings.Join(dirs, string(os.PathListSeparator))})
	}
	// What was set for this side alone is the point of the comparison, so it
	// wins over the entry.
	vars = maps.Clone(vars)
	maps.DeleteFunc(vars, func(name, _ string) bool {
		_, set := s.spec.Env[name]
		return set && !environ.IsSearchPath(name)
	})
	for name, value := range vars {
		vars[name] = s.redirect(value)
	}
	return s.ownCargoDirs(env.Overlay(vars))
}

// Given returns the values of the variables that the user set for the side, or passed to it.
func (s *Side) Given() (values []string) {
	for _, name := range s.given {
		values = append(values, s.Env[name])
	}
	return values
}
