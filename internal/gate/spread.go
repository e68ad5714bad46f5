package gate

import (
	"cmp"
	"context"
	"slices"

	"github.com/org/magpie-action/internal/ray"
	"github.com/org/magpie-action/internal/worker"
)

// spread divides a pool's task among its idle nodes, less those that other jobs
// have their eye on. A kernel is never divided, so neither is a pair.
func (c *change) spread(ctx context.Context, pool Pool, task *worker.Task, others []*job) ([]*job, error) {
	whole := &job{target: pool.Target.Name, opts: pool.Options, task: *task}
	groups := groupByBuild(task.Kernels)
	if pool.Options.Ray == nil || len(groups) < 2 || task.Mode == worker.Rank {
		return []*job{whole}, nil
	}
	survey, err := pool.Survey(ctx, task, c.Progress)
	if err != nil && survey.Version == "" {
		return nil, err
	}
	idle := slices.DeleteFunc(survey.Idle, func(n ray.Node) bool {
		return slices.ContainsFunc(others, func(j *job) bool { return j.opts.Ray.Placement.PreferNode == n.IP })
	})
	if err != nil || len(idle) < 2 {
		return []*job{whole}, nil //nolint:nilerr // a cluster that hides its nodes can still run a job
	}

	// With a steady order, the next push finds its builds where this one left them.
	slices.SortFunc(idle, func(a, b ray.Node) int { return cmp.Compare(a.IP, b.IP) })
	jobs := make([]*job, min(len(idle), len(groups)))
	for i := range jobs {
		placement := pool.Options.Ray.Placement
		placement.PreferNode = idle[i].IP
		jobs[i] = &job{target: whole.target, opts: placed(pool.Options, placement), task: *task}
		jobs[i].task.Kernels = nil
	}
	for _, group := range groups {
		least := slices.MinFunc(jobs, func(a, b *job) int { return cmp.Compare(len(a.task.Kernels), len(b.task.Kernels)) })
		least.task.Kernels = append(least.task.Kernels, group...)
	}
	return jobs, nil
}

// groupByBuild keeps together the kernels that share a build, which would
// otherwise run on each of their nodes.
func groupByBuild(kernels []worker.Kernel) [][]worker.Kernel {
	builds := func(k worker.Kernel) []string {
		if k.Head == nil {
			return nil
		}
		return slices.Concat(k.Base.Builds, k.Head.Builds)
	}
	var groups [][]worker.Kernel
	for _, k := range kernels {
		var joined []worker.Kernel
		groups = slices.DeleteFunc(groups, func(group []worker.Kernel) bool {
			shares := slices.ContainsFunc(group, func(other worker.Kernel) bool {
				return slices.ContainsFunc(builds(other), func(name string) bool { return slices.Contains(builds(k), name) })
			})
			if shares {
				joined = append(joined, group...)
			}
			return shares
		})
		groups = append(groups, append(joined, k))
	}
	return groups
}
