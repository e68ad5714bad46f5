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
	c.adoptLater(changed)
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
		k := c.entries(id, task)
		k.SourcesDiffer = len(files) > 0 || always && ownsChangedCode(k.Base, changed, len(ids) == 1)
		selected := c.All || c.comparesEnvs() || always || k.SourcesDiffer || k.Borrowed || k.Head == nil || len(info.ChangedKeys) > 0
		switch {
		case !c.Scope.covers(k) && selected:
			c.rep.Omitted = append(c.rep.Omitted, id)
		case !c.Scope.covers(k):
		case selected:
			task.Kernels, c.rep.Kernels = append(task.Kernels, k), append(c.rep.Kernels, info)
		default:
			c.rep.Skipped = append(c.rep.Skipped, id)
		}
	}
	const noise = "to see their noise, run magpie benchmark --base HEAD --all --no-kernels"
	switch omitted := strings.Join(c.rep.Omitted, ", "); {
	case omitted == "" || c.Scope != OnlyKernels:
	case c.rep.Mode == worker.Compare:
		c.warn("serving benchmarks were left out (%s): magpie benchmark --base runs them too", omitted)
	case len(task.Kernels) == 0:
		return nil, usage.Errorf("calibrate takes kernels, and found only serving benchmarks (%s): %s", omitted, noise)
	default:
		c.warn("serving benchmarks were left out (%s): %s", omitted, noise)
	}
	if c.Quick {
		task.Gate.Serving = task.Gate.Serving.Quick()
	}
	if len(task.Kernels) > 0 {
		err = c.name(ctx, task)
	}
	return task, err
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
		if slices.ContainsFunc(lists, func(patterns []string) bool { return reaches(patterns, name) }) {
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

// adoptLater deals with the kernels that the target branch gained after the
// change began. One whose paths the change touches runs by the target's entry on
// both sides. One with no paths would so block every older change that lacks its
// files, and is reported as unmeasured.
func (c *change) adoptLater(changed []string) {
	for _, k := range c.policy.Kernels {
		_, inBase := c.baseFile.Kernel(k.ID)
		_, inHead := c.headFile.Kernel(k.ID)
		if inBase || inHead || c.headFile == nil || len(c.Kernels) > 0 && !glob.AnyName(c.Kernels, k.ID) {
			continue
		}
		const late = "the target branch gained this kernel after the change began"
		switch files, always := touched(k.ID, changed, c.policy); {
		case len(files) > 0:
			c.headFile = withKernel(c.headFile, k, c.policy.Builds)
			c.warn("%s: %s, so both sides ran by its entry there; merge or rebase if it needs newer files", k.ID, late)
		case always && len(changed) > 0:
			c.rep.Cases = append(c.rep.Cases, report.Case{Kernel: k.ID, Verdict: report.Unmeasured, Reason: late + ": merge or rebase to have it measured"})
		}
	}
}

// withKernel returns a copy of f that has k, and those of builds that f lacks.
func withKernel(f *config.File, k config.Kernel, builds map[string]config.Build) *config.File {
	out := *f
	out.Kernels, out.Builds = append(slices.Clip(f.Kernels), k), map[string]config.Build{}
	maps.Copy(out.Builds, builds)
	maps.Copy(out.Builds, f.Builds)
	return &out
}

// reaches also takes a path that ends in a slash, for a submodule in which
// anything may have changed.
func reaches(patterns []string, name string) bool {
	folder, isFolder := strings.CutSuffix(name, "/")
	return glob.Path(patterns, folder) || isFolder && slices.ContainsFunc(patterns, func(p string) bool {
		p = strings.TrimPrefix(p, "./")
		wild := strings.IndexAny(p, "*?[{")
		return strings.HasPrefix(p, name) || wild >= 0 && strings.HasPrefix(name, p[:wild])
	})
}

// entries returns what each side runs the kernel by.
func (c *change) entries(id string, task *worker.Task) worker.Kernel {
	base, inBase := c.baseFile.Kernel(id)
	head, inHead := c.headFile.Kernel(id)
	base, head = c.Framework.Inherit(c.baseFile.Inherit(base)), c.Framework.Inherit(c.headFile.Inherit(head))
	if !inHead {
		return worker.Kernel{Base: base}
	}
	// An id that names a kernel on one side and a benchmark on the other has nothing in common.
	inBase = inBase && (base.Serving == nil) == (head.Serving == nil)
	if !inBase {
		base = head
		// A build that base has too stays its own.
		for _, name := range head.Builds {
			if _, ok := task.Base.Builds[name]; !ok {
				task.Base.Builds[name] = task.Head.Builds[name]
			}
		}
	}
	if rules, ok := c.policy.Kernel(id); ok {
		rules = c.Framework.Inherit(c.policy.Inherit(rules))
		base.Answers.HoldTo(rules.Answers)
		head.Answers.HoldTo(rules.Answers)
		base.FailPattern, head.FailPattern = rules.FailPattern, rules.FailPattern
		base.Output.Metrics = rules.Output.Metrics
		// Head may describe metrics of its own, but the first match applies.
		head.Output.Metrics = slices.Concat(rules.Output.Metrics, head.Output.Metrics)
	}
	if head.Serving != nil {
		// Each side starts its own server, and both get the same requests.
		base.Serving = new(*base.Serving)
		base.Serving.Loads = head.Serving.Loads
	}
	return worker.Kernel{Base: base, Head: &head, Borrowed: !inBase}
}

// name tells the worker which project and change the task belongs to.
func (c *change) name(ctx context.Context, task *worker.Task) (err error) {
	task.Project, task.Change = c.Project, c.Change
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
