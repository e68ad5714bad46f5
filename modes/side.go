package modes

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/org/magpie-action/internal/config"
	"github.com/org/magpie-action/internal/environ"
	"github.com/org/magpie-action/internal/tree"
	"github.com/org/magpie-action/internal/usage"
	"github.com/org/magpie-action/internal/worker"
	"github.com/org/magpie-action/internal/worker/program"
	"github.com/org/magpie-action/internal/worker/workspace"
)

// A side is one revision, in its folder on this machine.
type side struct {
	worker.Side
	name string // "base", "head", or the id of a kernel that has the side to itself
	dir  *workspace.Dir
	// machineEnv is env before it is pointed at the side's own folders.
	env, machineEnv environ.Env
	// importDirs lists the folders of the tree that Python should import from.
	importDirs []string
	// shared holds the builds that kernels have in common, in order, and own
	// their compile commands.
	shared, own []*job
	// before is set for a variant that shares its folder with others. It puts
	// the variant's own built files in place.
	before func() error
}

// lease gets each side a folder.
func (r *run) lease(ctx context.Context) error {
	borrows := slices.ContainsFunc(r.task.Kernels, func(k worker.Kernel) bool { return k.Borrowed })
	importDirs := map[string]bool{}
	for i, s := range []*side{{Side: r.task.Base, name: "base"}, {Side: r.task.Head, name: "head"}} {
		files, err := r.trees.Files(ctx, s.Tree)
		if err != nil {
			return fmt.Errorf("listing the files of %s: %w", s.name, err)
		}
		findImportDirs(files, importDirs)
		env := r.env.Overlay(s.Env)
		s.dir, err = r.store.Lease(workspace.Claim{
			Project: r.task.Project, Change: r.task.Change, Role: s.name,
			Shared: i == int(base) && !borrows && r.task.Mode == worker.Compare,
			Files:  files, Toolchain: workspace.Toolchain(env),
		})
		if err != nil {
			return fmt.Errorf("getting a folder for %s: %w", s.name, err)
		}
		s.machineEnv, s.env = env, env.Redirect(r.task.Checkout, s.dir.Root()).With(s.dir.Env())
		r.sides[i] = s
	}
	for _, s := range r.sides {
		s.importDirs = slices.Sorted(maps.Keys(importDirs))
	}
	return nil
}

// leaseOne writes out the tree of a task that has only a head. In place, its folder
// holds just its caches and temporary files.
func (r *run) leaseOne(ctx context.Context) (*side, error) {
	s, t := &side{Side: r.task.Head, name: "head"}, r.task
	if t.InPlace {
		r.trees = tree.Empty{}
	}
	files, err := r.trees.Files(ctx, s.Tree)
	if err != nil {
		return nil, fmt.Errorf("listing the files: %w", err)
	}
	s.machineEnv = r.env.Overlay(s.Env)
	s.dir, err = r.store.Lease(workspace.Claim{
		Project: t.Project, Change: t.Change, Role: "solo", Files: files, Toolchain: workspace.Toolchain(s.machineEnv),
	})
	if err != nil {
		return nil, fmt.Errorf("getting a folder to work in: %w", err)
	}
	r.sides[head], s.env = s, s.machineEnv
	if t.InPlace {
		s.dir.Roam(t.Checkout)
	} else {
		s.env = s.env.Redirect(t.Checkout, s.dir.Root())
		importDirs := map[string]bool{}
		findImportDirs(files, importDirs)
		for _, dir := range slices.Sorted(maps.Keys(importDirs)) {
			fromRoot, _ := filepath.Rel(filepath.Join(".", t.Analysis.Dir), dir)
			s.importDirs = append(s.importDirs, fromRoot)
		}
		if t.Analysis.Roam {
			s.dir.Roam(t.Analysis.Dir)
		}
	}
	s.env = s.env.With(s.dir.Env())
	if err := s.dir.Prepare(ctx, r.trees, nil); err != nil {
		return nil, fmt.Errorf("writing out the files: %w", err)
	}
	return s, nil
}

// findImportDirs adds to dirs the usual homes of a project's Python packages
// that hold any. They lead PYTHONPATH, or else a copy that is installed on the
// machine would serve both sides.
func findImportDirs(files []tree.File, dirs map[string]bool) {
	found, packages := map[string]bool{}, map[string]bool{}
	for _, f := range files {
		switch {
		case path.Base(f.Path) == "__init__.py":
			packages[path.Dir(f.Path)] = true
			found[path.Dir(path.Dir(f.Path))] = true
		case path.Ext(f.Path) == ".py":
			found[path.Dir(f.Path)] = true
		}
	}
	for _, dir := range []string{".", "src", "python"} {
		if found[dir] && !packages[dir] {
			dirs[dir] = true
		}
	}
}

// envFor returns the environment of a command whose entry has the given env.
func (s *side) envFor(vars map[string]string, cell []config.Binding, venv bool) environ.Env {
	env := s.env.With(nil)
	for _, b := range cell {
		env[b.Name] = b.Value
	}
	if venv {
		env = env.Overlay(map[string]string{"VIRTUAL_ENV": s.dir.Venv(), "PATH": filepath.Join(s.dir.Venv(), "bin")})
	} else if len(s.importDirs) > 0 {
		var dirs []string
		for _, dir := range s.importDirs {
			dirs = append(dirs, filepath.Join(s.dir.Root(), dir))
		}
		env = env.Overlay(map[string]string{"PYTHONPATH": strings.Join(dirs, string(os.PathListSeparator))})
	}
	// What was set for this side alone is the point of the comparison, so it
	// wins over the entry.
	vars = maps.Clone(vars)
	maps.DeleteFunc(vars, func(name, _ string) bool {
		_, set := s.Env[name]
		return set && !environ.IsSearchPath(name)
	})
	return env.Overlay(vars)
}

// toolchain returns a digest of the tools that a build reaches by its own env
// and by full paths.
func (s *side) toolchain(vars map[string]string, c config.Command) string {
	env := s.machineEnv.Overlay(vars)
	programs := slices.DeleteFunc(strings.Fields(env.Expand(strings.Join(words(c), " "))), func(word string) bool {
		return !filepath.IsAbs(word)
	})
	if len(vars)+len(programs) == 0 {
		return "" // the side's own digest covers it
	}
	return workspace.Toolchain(env, programs...)
}

// locate expands a path from a config, which starts at the folder from, and
// refuses it unless it is the side's own.
func (s *side) locate(key, written, from string, env environ.Env) (string, error) {
	p := env.Expand(written)
	if unset := environ.Mentions(p); len(unset) > 0 {
		return "", usage.Errorf("%s is %q, but %s is not set on the worker", key, written, unset[0])
	}
	if !filepath.IsAbs(p) {
		p = filepath.Join(from, p)
	}
	if !s.dir.Contains(p) {
		return "", usage.Errorf("%s is %q, which is outside the repository, so base and head would share it: "+
			"use a path from the repository's root, or one under ${MAGPIE_CACHE}", key, written)
	}
	return filepath.Clean(p), nil
}

// tidy rewrites the paths in a fault as they are in the repository.
func (s *side) tidy(f *program.Fault) *program.Fault {
	f.Reason, f.Log = s.relative(f.Reason), s.relative(f.Log)
	return f
}

func (s *side) relative(text string) string {
	return strings.ReplaceAll(text, s.dir.Root()+string(os.PathSeparator), "")
}
