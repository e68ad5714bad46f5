package gate

import (
	"context"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/org/magpie-action/internal/config"
	"github.com/org/magpie-action/internal/glob"
	"github.com/org/magpie-action/internal/usage"
	"github.com/org/magpie-action/internal/worker"
	"github.com/org/magpie-action/report"
)

// maxChangedFiles is how many of a kernel's changed files the report lists.
const maxChangedFiles = 20

// task returns the task for the kernels that the change touches, and lists
// them in the report.
func (c *change) task(ctx context.Context) (*worker.Task, error) {
	changed, err := c.repo.Changed(ctx, c.base.Tree, c.head.Tree)
	if err != nil {
		return nil, err
	}
	c.addNewerKernels(changed)
	ids, err := c.candidates()
	if err != nil {
		return nil, err
	}
	task := &worker.Task{
		Mode: c.rep.Mode, Gate: c.policy.Gate, PassEnv: c.policy.PassEnv, Seed: c.rep.Seed, Results: c.Results,
		Base: worker.Side{Tree: c.base.Tree, Env: c.BaseEnv, Builds: map[string]config.Build{}},
		Head: worker.Side{Tree: c.head.Tree, Env: c.HeadEnv, Builds: map[string]config.Build{}},
	}
	if c.baseFile != nil {
		maps.Copy(task.Base.Builds, c.baseFile.Builds)
	}
	if c.headFile != nil {
		maps.Copy(task.Head.Builds, c.headFile.Builds)
	}
	for _, id := range ids {
		files, always := touched(id, changed, c.baseFile, c.headFile, c.policy)
		info := report.Kernel{
			ID: id, ChangedFiles: files[:min(len(files), maxChangedFiles)],
			ChangedKeys: config.ChangedKeys(c.baseFile, c.headFile, id),
		}
		k := c.entries(id)
		if k.Borrowed {
			lendBuilds(task, k.Head.Builds)
		}
		k.SourcesDiffer = len(files) > 0 || always && ownsChangedCode(k.Base, changed, len(ids) == 1)
		selected := c.All || c.comparesEnvs() || always || k.SourcesDiffer || k.Borrowed || k.Head == nil || len(info.ChangedKeys) > 0
		switch {
		case !c.Scope.covers(k) && selected:
			c.rep.Omitted = append(c.rep.Omitted, id)
		case !c.Scope.covers(k):
		case selected:
			task.Kernels = append(task.Kernels, k)
			c.rep.Kernels = append(c.rep.Kernels, info)
		default:
			c.rep.Skipped = append(c.rep.Skipped, id)
		}
	}
	if err := c.noteOmitted(task); err != nil {
		return nil, err
	}
	if c.Quick {
		task.Gate.Serving = task.Gate.Serving.Quick()
	}
	if len(task.Kernels) > 0 {
		err = c.identify(ctx, task)
	}
	return task, err
}

// noteOmitted says how to run the serving benchmarks that the scope left out. It
// is an error when they were all that there was to calibrate.
func (c *change) noteOmitted(task *worker.Task) error {
	const noise = "to see their noise, run magpie benchmark --base HEAD --all --no-kernels"
	switch omitted := strings.Join(c.rep.Omitted, ", "); {
	case omitted == "" || c.Scope != OnlyKernels:
	case c.rep.Mode == worker.Compare:
		c.warn("serving benchmarks were left out (%s): magpie benchmark --base runs them too", omitted)
	case len(task.Kernels) == 0:
		return usage.Errorf("calibrate takes kernels, and found only serving benchmarks (%s): %s", omitted, noise)
	default:
		c.warn("serving benchmarks were left out (%s): %s", omitted, noise)
	}
	return nil
}

// candidates returns the ids of both sides' kernels, less those that the
// request filters out.
func (c *change) candidates() ([]string, error) {
	var all []string
	for _, f := range []*config.File{c.headFile, c.baseFile} {
		for i := 0; f != nil && i < len(f.Kernels); i++ {
			if !slices.Contains(all, f.Kernels[i].ID) {
				all = append(all, f.Kernels[i].ID)
			}
		}
	}
	if len(all) == 0 {
		return nil, usage.Errorf("the config lists no kernel and no benchmark, so there is nothing to compare: add one under kernels")
	}
	if len(c.Kernels) == 0 {
		return all, nil
	}
	if err := checkPatterns("kernel", c.Kernels, all); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(all, func(id string) bool { return !glob.AnyName(c.Kernels, id) }), nil
}

// touched returns the changed files that are among the kernel's paths in any
// of the configs, and whether an entry has no paths and so is always selected.
func touched(id string, changed []string, configs ...*config.File) (files []string, always bool) {
	var lists [][]string
	for _, f := range slices.Compact(configs) {
		k, ok := f.Kernel(id)
		if !ok {
			continue
		}
		always = always || len(k.Paths) == 0
		lists = append(lists, k.Paths, k.SourceFiles)
		for _, name := range k.Builds {
			lists = append(lists, f.Builds[name].Paths)
		}
	}
	for _, name := range changed {
		if slices.ContainsFunc(lists, func(patterns []string) bool { return matchesChange(patterns, name) }) {
			files = append(files, name)
		}
	}
	return files, always
}

// ownsChangedCode guesses, for a kernel with no paths, whether the change is to
// code that it compiles.
func ownsChangedCode(k config.Kernel, changed []string, onlyKernel bool) bool {
	dir := path.Clean(k.WorkingDir)
	code := []string{path.Join(dir, "**/*.{c,cc,cpp,cxx,cu,cuh,h,hpp,hip,go,rs}")}
	return (dir != "." || onlyKernel) && slices.ContainsFunc(changed, func(name string) bool { return glob.Path(code, name) })
}

// matchesChange reports whether a changed path is among patterns. A path that ends
// in a slash is a submodule in which anything may have changed.
func matchesChange(patterns []string, name string) bool {
	folder, isFolder := strings.CutSuffix(name, "/")
	return glob.Path(patterns, folder) || isFolder && slices.ContainsFunc(patterns, func(p string) bool {
		p = strings.TrimPrefix(p, "./")
		wild := strings.IndexAny(p, "*?[{")
		return strings.HasPrefix(p, name) || wild >= 0 && strings.HasPrefix(name, p[:wild])
	})
}

// identify tells the worker which project and change the task belongs to, and so
// which earlier builds it may reuse.
func (c *change) identify(ctx context.Context, task *worker.Task) (err error) {
	task.Project = c.Project
	task.Change = c.Change
	if !c.repo.Bare {
		task.Checkout = c.repo.Root
	}
	if task.Project == "" {
		host, _ := os.Hostname()
		task.Project = host + ":" + c.repo.Root
	}
	if task.Change == "" && c.rep.Head.Ref != "" && c.Head != "HEAD" {
		task.Change = c.Head
	} else if task.Change == "" {
		task.Change, err = c.repo.Branch(ctx)
	}
	return err
}

// checkPatterns refuses a filter that matches nothing, which is surely a typo.
func checkPatterns(noun string, patterns, names []string) error {
	for _, pattern := range patterns {
		if slices.ContainsFunc(names, func(name string) bool { return glob.Name(pattern, name) }) {
			continue
		}
		if len(names) == 0 {
			names = []string{"none"}
		}
		return usage.Errorf("no %s matches %q: the config has %s", noun, pattern, strings.Join(names, ", "))
	}
	return nil
}
