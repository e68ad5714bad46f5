package place

import (
	"github.com/org/magpie-action/executor"
	"github.com/org/magpie-action/internal/config"
	"github.com/org/magpie-action/internal/environ"
	"github.com/org/magpie-action/internal/glob"
	"github.com/org/magpie-action/internal/worker"
)

// A Pool is a set of alike machines that runs the whole comparison.
type Pool struct {
	// Target has no name when the config has no targets.
	Target  config.Target
	Options executor.Options
}

// Pools returns a pool for each target that matches patterns, or for all if there
// are no patterns. Off Ray, or with no targets, it returns one pool with no name.
func Pools(opts executor.Options, targets []config.Target, patterns []string) []Pool {
	if opts.Ray == nil || len(targets) == 0 {
		return []Pool{{Options: opts}}
	}
	var pools []Pool
	for _, t := range targets {
		if len(patterns) == 0 || glob.AnyName(patterns, t.Name) {
			pools = append(pools, Pool{t, withPlacement(opts, t.Placement)})
		}
	}
	return pools
}

func withPlacement(opts executor.Options, p config.Placement) executor.Options {
	opts.Ray = new(*opts.Ray)
	opts.Ray.Placement = p
	return opts
}

// Task returns the pool's own copy of a task, with the target's variables, and
// with builds that no other target shares.
func (p Pool) Task(task *worker.Task) *worker.Task {
	t := *task
	if p.Target.Name != "" {
		t.Change += "@" + p.Target.Name
		t.Base.Env = environ.Env(p.Target.Env).With(t.Base.Env)
		t.Head.Env = environ.Env(p.Target.Env).With(t.Head.Env)
	}
	return &t
}
