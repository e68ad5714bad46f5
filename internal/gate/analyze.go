package gate

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/org/magpie-action/internal/config"
	"github.com/org/magpie-action/internal/environ"
	"github.com/org/magpie-action/internal/git"
	"github.com/org/magpie-action/internal/glob"
	"github.com/org/magpie-action/internal/usage"
	"github.com/org/magpie-action/internal/worker"
	"github.com/org/magpie-action/report"
)

// Analysis holds what only [Analyze] and [Rank] need.
type Analysis struct {
	// File, if set, is a config to run as AMD's Magpie would: with no revision,
	// in the request's Dir itself, where its relative paths start. It needs no
	// repository, and is its own policy.
	File *config.File
	// Command is the command line that repeats such a run, less its seed.
	Command []string
	NoPerf  bool
	// Baseline is the index in File of the variant to measure the others against.
	Baseline int
}

// maxVariants bounds a ranking, which measures each of them against the baseline.
const maxVariants = 100

// Analyze builds, checks and profiles the request's head, in a folder of its
// own, under the policy of its Base if it has one. See also [Analysis.File].
func Analyze(ctx context.Context, req Request) (*report.Report, error) {
	return decide(ctx, worker.Analyze, req)
}

// Rank measures the kernels of [Analysis.File] against one of them.
func Rank(ctx context.Context, req Request) (*report.Report, error) {
	if req.Analysis.File == nil {
		return nil, usage.Errorf("there is no kernel file to rank the variants of")
	}
	return decide(ctx, worker.Rank, req)
}

// analysisTask returns the task for head's kernels, whatever has changed.
func (c *change) analysisTask() (*worker.Task, error) {
	task := &worker.Task{
		Mode: c.rep.Mode, Gate: c.policy.Gate, PassEnv: c.policy.PassEnv, Seed: c.rep.Seed, Results: c.Results,
		Head:     worker.Side{Tree: c.head.Tree, Env: c.HeadEnv},
		Analysis: worker.Analysis{NoPerf: c.Analysis.NoPerf},
	}
	var ids []string
	if c.headFile != nil {
		task.Head.Builds = c.headFile.Builds
		for _, k := range c.headFile.Kernels {
			if k.Serving == nil {
				ids = append(ids, k.ID)
			}
		}
	}
	if len(ids) == 0 {
		return nil, usage.Errorf("the config lists no kernel: add one under kernels, or for a serving benchmark run magpie benchmark")
	}
	if err := checkPatterns("kernel", c.Kernels, ids); err != nil {
		return nil, err
	}
	baseline := c.Analysis.Baseline
	if baseline < 0 || baseline >= len(ids) {
		return nil, usage.Errorf("--baseline is %d, but the variants are numbered from 0 to %d", baseline, len(ids)-1)
	}
	for i, id := range ids {
		isBaseline := task.Mode == worker.Rank && i == baseline
		if isBaseline {
			task.Analysis.Baseline = len(task.Kernels)
		}
		if isBaseline || len(c.Kernels) == 0 || glob.AnyName(c.Kernels, id) {
			entry := c.entries(id, &worker.Task{Base: worker.Side{Builds: map[string]config.Build{}}}).Head
			task.Kernels, c.rep.Kernels = append(task.Kernels, worker.Kernel{Base: *entry, Head: entry}), append(c.rep.Kernels, report.Kernel{ID: id})
		}
	}
	if n := len(task.Kernels); task.Mode == worker.Rank && (n < 2 || n > maxVariants) {
		return nil, usage.Errorf("a ranking takes from 2 to %d variants, and has %d: list more kernels, or to compare revisions add --base", maxVariants, n)
	}
	return task, nil
}

// fillInPlace is fill for [Analysis.File].
func (c *change) fillInPlace(ctx context.Context) error {
	c.useFile(c.Analysis.File)
	c.rep.Command = shellLine(c.Analysis.Command)
	task, err := c.analysisTask()
	if err != nil {
		return err
	}
	if task.Mode == worker.Rank {
		c.rep.Command += " --seed " + seedText(c.rep.Seed)
		if err := c.checkOnePool(); err != nil {
			return err
		}
	}
	return c.executeInPlace(ctx, task)
}

// useFile makes a config that no revision holds the run's only one.
func (c *change) useFile(f *config.File) {
	c.headFile = f
	c.rep.Warnings = append(c.rep.Warnings, f.Warnings...)
	c.choosePolicy(nil)
}

// checkOnePool refuses to rank on several kinds of device, which would each have a winner.
func (c *change) checkOnePool() error {
	opts, err := c.Where.Options(c.policy, c.Framework)
	if err != nil {
		return err
	}
	pools, err := Pools(opts, c.policy.Targets, c.Targets)
	if err == nil && len(pools) > 1 {
		return usage.Errorf("variants are ranked on one target at a time: choose one with --target")
	}
	return err
}

// executeInPlace runs a task that has only a head in the request's folder. A Ray
// node gets the working tree in its stead, if there is one and the task needs it.
func (c *change) executeInPlace(ctx context.Context, task *worker.Task) error {
	opts, err := c.Where.Options(c.policy, c.Framework)
	if err != nil {
		return err
	}
	dir, err := filepath.Abs(c.Dir)
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil {
		return usage.Errorf("%w", err)
	}
	host, _ := os.Hostname()
	task.InPlace, task.Checkout, task.Project = true, dir, cmp.Or(c.Project, host+":"+dir)
	if opts.Ray != nil || opts.Container != nil {
		task.Head.Env = pathVariables(task).With(task.Head.Env)
	}
	if opts.Container != nil && task.Mode != worker.Benchmark {
		c.policy.Container.Mounts = slices.Concat(c.policy.Container.Mounts, foldersOutside(task))
	}
	repo, err := git.Open(ctx, dir, c.GitEnv)
	if err != nil {
		return c.execute(ctx, task) // it needs no repository
	}
	defer repo.Close()
	c.repo = repo
	// A repository with no commit has no name for its state, which is no fault.
	if c.head, err = repo.Resolve(ctx, "HEAD"); err != nil || repo.Bare {
		return c.execute(ctx, task)
	}
	c.rep.Head.SHA = c.head.SHA
	if opts.Ray == nil || !relocate(task, dir, repo.Root) {
		c.rep.Head.Dirty = repo.Dirty(ctx, c.resultGlobs())
		return c.execute(ctx, task)
	}
	if task.Head.Tree, err = repo.WorkingTree(ctx); err != nil {
		return err
	}
	c.rep.Head.Dirty = task.Head.Tree != c.head.Tree
	task.InPlace, task.Checkout = false, repo.Root
	task.Analysis.Roam, task.Analysis.Dir = true, repo.Prefix
	repo.Exclude(slices.Concat(c.policy.Exclude, c.resultGlobs()))
	repo.TrustSubmodules(c.head.Tree)
	return c.execute(ctx, task)
}

// resultGlobs matches, from the repository's root, the workspaces that lie beside this run's.
func (c *change) resultGlobs() (globs []string) {
	parent, err := filepath.Rel(c.repo.Root, filepath.Dir(c.Results))
	if c.Results == "" || err != nil || !filepath.IsLocal(parent) {
		return nil
	}
	for _, mode := range []string{"analyze", "compare", "benchmark"} {
		globs = append(globs, filepath.ToSlash(filepath.Join(parent, mode+"_*[0-9]_[0-9][0-9][0-9][0-9][0-9][0-9]/**")))
	}
	return globs
}

// pathVariables returns the caller's variables that the entries' paths mention,
// such as the folder of a library. A worker elsewhere would lack them.
func pathVariables(task *worker.Task) environ.Env {
	own, vars := environ.Parse(os.Environ()).Clean(task.PassEnv).Stable(), environ.Env{}
	for _, k := range task.Kernels {
		for _, name := range environ.Mentions(k.Head.WorkingDir + " " + strings.Join(k.Head.SourceFiles, " ")) {
			if _, set := k.Head.Env[name]; !set && own[name] != "" && name != "HOME" {
				vars[name] = own[name]
			}
		}
	}
	return vars
}

// foldersOutside lists the working folders on this machine that the task's own
// does not hold, for a container to mount too.
func foldersOutside(task *worker.Task) (dirs []string) {
	for _, k := range task.Kernels {
		dir := environ.Env(task.Head.Env).With(map[string]string{"MAGPIE_ROOT": task.Checkout}).Expand(k.Head.WorkingDir)
		if !filepath.IsAbs(dir) {
			dir = filepath.Join(task.Checkout, dir)
		}
		rel, _ := filepath.Rel(task.Checkout, dir)
		if info, err := os.Stat(dir); err == nil && info.IsDir() && !filepath.IsLocal(rel) && !slices.Contains(dirs, dir) {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

// relocate makes the entries' paths into the repository relative to dir, and
// reports whether any entry works there.
func relocate(task *worker.Task, dir, root string) (needsTree bool) {
	env := environ.Env(task.Head.Env).With(map[string]string{"MAGPIE_ROOT": dir, "PWD": dir})
	inside := func(written string) (string, bool) {
		path := env.Expand(written)
		if !filepath.IsAbs(path) {
			rel, _ := filepath.Rel(root, filepath.Join(dir, path))
			return written, !strings.HasPrefix(path, "$") && filepath.IsLocal(rel)
		}
		if resolved, err := filepath.EvalSymlinks(path); err == nil {
			path = resolved
		}
		if rel, err := filepath.Rel(root, path); err != nil || !filepath.IsLocal(rel) {
			return written, false
		}
		rel, _ := filepath.Rel(dir, path)
		return "${MAGPIE_ROOT}/" + rel, true
	}
	for _, k := range task.Kernels {
		var in bool
		k.Head.WorkingDir, in = inside(k.Head.WorkingDir)
		needsTree = needsTree || in
		k.Head.SourceFiles = slices.Clone(k.Head.SourceFiles)
		for i, file := range k.Head.SourceFiles {
			k.Head.SourceFiles[i], _ = inside(file)
		}
	}
	return needsTree
}
