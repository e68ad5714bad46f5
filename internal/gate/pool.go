package gate

import (
	"context"
	"slices"
	"strings"

	"github.com/org/magpie-action/executor"
	"github.com/org/magpie-action/internal/config"
	"github.com/org/magpie-action/internal/environ"
	"github.com/org/magpie-action/internal/glob"
	"github.com/org/magpie-action/internal/ray"
	"github.com/org/magpie-action/internal/usage"
	"github.com/org/magpie-action/internal/worker"
)

// A Pool is a set of alike machines that runs the whole comparison.
type Pool struct {
	// Target has no name when the config has no targets.
	Target  config.Target
	Options executor.Options
}

// Pools returns a pool for each target that matches patterns, or the one pool
// of a local run or of a config without targets.
func Pools(opts executor.Options, targets []config.Target, patterns []string) ([]Pool, error) {
	var names []string
	for _, t := range targets {
		names = append(names, t.Name)
	}
	if err := checkPatterns("target", patterns, names); err != nil {
		return nil, err
	}
	if opts.Ray == nil || len(targets) == 0 {
		return []Pool{{Options: opts}}, nil
	}
	var pools []Pool
	for _, t := range targets {
		if len(patterns) == 0 || glob.AnyName(patterns, t.Name) {
			pools = append(pools, Pool{t, placed(opts, t.Placement)})
		}
	}
	return pools, nil
}

// checkPatterns refuses a filter that matches nothing, which is a slip.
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

func placed(opts executor.Options, p config.Placement) executor.Options {
	opts.Ray = new(*opts.Ray)
	opts.Ray.Placement = p
	return opts
}

// Task returns the pool's own copy of a task.
func (p Pool) Task(task *worker.Task) *worker.Task {
	t := *task
	if p.Target.Name != "" {
		t.Change += "@" + p.Target.Name
		t.Base.Env = environ.Env(p.Target.Env).With(t.Base.Env)
		t.Head.Env = environ.Env(p.Target.Env).With(t.Head.Env)
	}
	return &t
}

// Survey says what a pool on Ray has for the task.
func (p Pool) Survey(ctx context.Context, task *worker.Task, progress func(worker.Event)) (ray.Survey, error) {
	return executor.Survey(ctx, p.Options, task, progress)
}
