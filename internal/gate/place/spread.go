package place

import (
	"slices"

	"github.com/org/magpie-action/executor"
	"github.com/org/magpie-action/internal/worker"
)

// A Job is the part of a task that one worker runs.
type Job struct {
	Target  string // empty when the config has no targets
	Options executor.Options
	Task    worker.Task
}

// CanSpread reports whether the pool's task could use more than one node, and so
// whether it is worth asking which are idle. A ranking needs one node for all.
func CanSpread(pool Pool, task *worker.Task) bool {
	return pool.Options.Ray != nil && task.Mode != worker.Rank && len(groupByBuild(task.Kernels)) > 1
}

// Spread divides a pool's task among the idle nodes, given by IP address, less
// those that the other jobs prefer. A kernel is never divided, so neither is a pair.
func Spread(pool Pool, task *worker.Task, idle []string, others []Job) []Job {
	// With a steady order, the next push finds its builds where this one left them.
	free := slices.DeleteFunc(slices.Sorted(slices.Values(idle)), func(ip string) bool {
		return slices.ContainsFunc(others, func(j Job) bool { return j.Options.Ray != nil && j.Options.Ray.Placement.PreferNode == ip })
	})
	if len(free) < 2 || !CanSpread(pool, task) {
		return []Job{{Target: pool.Target.Name, Options: pool.Options, Task: *task}}
	}

	groups := groupByBuild(task.Kernels)
	jobs := make([]Job, min(len(free), len(groups)))
	for i := range jobs {
		placement := pool.Options.Ray.Placement
		placement.PreferNode = free[i]
		jobs[i] = Job{Target: pool.Target.Name, Options: withPlacement(pool.Options, placement), Task: *task}
		jobs[i].Task.Kernels = nil
	}
	for _, group := range groups {
		smallest := &jobs[0].Task
		for i := range jobs {
			if len(jobs[i].Task.Kernels) < len(smallest.Kernels) {
				smallest = &jobs[i].Task
			}
		}
		smallest.Kernels = append(smallest.Kernels, group...)
	}
	return jobs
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
