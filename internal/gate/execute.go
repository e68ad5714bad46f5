package gate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/org/magpie-action/executor"
	"github.com/org/magpie-action/internal/usage"
	"github.com/org/magpie-action/internal/worker"
	"github.com/org/magpie-action/report"
)

// A job is the part of a comparison that one worker runs.
type job struct {
	target string
	opts   executor.Options
	task   worker.Task

	found *report.Report
	err   error
}

// execute runs the task on every target, and adds what was found to the report.
func (c *change) execute(ctx context.Context, task *worker.Task) error {
	parts, err := c.divide(task)
	if err != nil {
		return err
	}
	pools := make([][]Pool, len(parts))
	shares := 0
	for i, p := range parts {
		if pools[i], err = c.pools(p); err != nil {
			return err
		}
		shares += len(p.task.Kernels) * len(pools[i])
	}
	c.Progress(worker.Event{Stage: worker.StageSelect, Text: strings.Join(kernelIDs(task), ", ")})

	var jobs []*job
	for i, p := range parts {
		for _, pool := range pools[i] {
			spread, err := c.spread(ctx, pool, pool.Task(&p.task), jobs)
			if err != nil {
				return err
			}
			jobs = append(jobs, spread...)
		}
	}
	for _, j := range jobs {
		// The jobs cannot count each other's cases, so each gets a share of the
		// false alarms. The shares add up to the rate that was promised.
		j.task.Gate.FalseAlarmRate *= float64(len(j.task.Kernels)) / float64(shares)
	}
	if err := c.runJobs(ctx, jobs); err != nil {
		return err
	}
	return c.merge(jobs)
}

func (c *change) pools(p part) ([]Pool, error) {
	const unused = "the config's targets were not used, because the kernels ran locally"
	if p.opts.Ray == nil && len(c.policy.Targets) > 0 && !slices.Contains(c.rep.Warnings, unused) {
		c.warn(unused)
	}
	pools, err := Pools(p.opts, c.policy.Targets, c.Targets)
	if err != nil {
		return nil, err
	}
	return pools, c.Limits.admit(pools, p.gpus)
}

func kernelIDs(task *worker.Task) []string {
	ids := make([]string, len(task.Kernels))
	for i, k := range task.Kernels {
		ids[i] = k.Base.ID
	}
	return ids
}

// runJobs runs them all at once. Bad config stops the others. A failure of one
// pool does not, since their findings are still worth having.
func (c *change) runJobs(ctx context.Context, jobs []*job) error {
	var mu sync.Mutex
	group, ctx := errgroup.WithContext(ctx)
	for _, j := range jobs {
		group.Go(func() error {
			exec, err := executor.New(j.opts)
			if err == nil {
				j.found, err = exec.Execute(ctx, &j.task, c.repo, func(e worker.Event) {
					mu.Lock()
					defer mu.Unlock()
					if j.target != "" {
						e.Text = j.target + ": " + e.Text
					}
					c.Progress(e)
				})
			}
			if j.err = err; err != nil && j.target != "" {
				j.err = fmt.Errorf("target %s: %w", j.target, err)
			}
			if usage.Is(err) {
				return j.err
			}
			return nil
		})
	}
	return group.Wait()
}

// merge puts the jobs' findings in the report, and returns their failures.
func (c *change) merge(jobs []*job) error {
	rep, selected := c.rep, c.rep.Kernels
	rep.Kernels = nil
	var failures []error
	for _, j := range jobs {
		if j.err != nil {
			if !slices.ContainsFunc(failures, func(err error) bool { return err.Error() == j.err.Error() }) {
				failures = append(failures, j.err)
			}
			j.found = &report.Report{}
		}
		for _, k := range selected {
			if slices.Contains(kernelIDs(&j.task), k.ID) {
				rep.Kernels = append(rep.Kernels, j.describe(k))
			}
		}
		rep.Cases = label(rep.Cases, j.found.Cases, func(c *report.Case) { c.Target = j.target })
		rep.Nodes = label(rep.Nodes, j.found.Nodes, func(n *report.Node) { n.Target = j.target })
		rep.Calibrations = label(rep.Calibrations, j.found.Calibrations, func(c *report.Calibration) { c.Target = j.target })
		rep.Ranking = cmp.Or(rep.Ranking, j.found.Ranking)
		rep.Analyses = label(rep.Analyses, j.found.Analyses, func(a *report.Analysis) { a.Target = j.target })
		for _, w := range j.found.Warnings {
			if !slices.Contains(rep.Warnings, w) {
				rep.Warnings = append(rep.Warnings, w)
			}
		}
	}
	// How the kernels were spread should not show in their order.
	position := map[string]int{}
	for i, k := range selected {
		position[k.ID] = i
	}
	slices.SortStableFunc(rep.Cases, func(a, b report.Case) int { return cmp.Compare(position[a.Kernel], position[b.Kernel]) })
	slices.SortStableFunc(rep.Kernels, func(a, b report.Kernel) int { return cmp.Compare(position[a.ID], position[b.ID]) })
	return errors.Join(failures...)
}

// describe adds what the worker learned of a kernel to what the driver knew.
func (j *job) describe(k report.Kernel) report.Kernel {
	if i := slices.IndexFunc(j.found.Kernels, func(f report.Kernel) bool { return f.ID == k.ID }); i >= 0 {
		found := j.found.Kernels[i]
		found.ChangedFiles, found.ChangedKeys = k.ChangedFiles, k.ChangedKeys
		k = found
	}
	k.Target = j.target
	return k
}

func label[T any](all, more []T, set func(*T)) []T {
	for i := range more {
		set(&more[i])
	}
	return append(all, more...)
}
