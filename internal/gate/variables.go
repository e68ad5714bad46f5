package gate

import (
	"maps"
	"os"
	"slices"

	"github.com/org/magpie-action/executor"
	"github.com/org/magpie-action/internal/environ"
	"github.com/org/magpie-action/internal/gate/place"
	"github.com/org/magpie-action/internal/glob"
	"github.com/org/magpie-action/internal/worker"
)

// variablesFor returns the caller's variables that the task's entries name, so that
// they reach its commands wherever those run. The error is a usage error for one that
// head names and may not have.
func (c *change) variablesFor(task *worker.Task, opts executor.Options) (worker.Variables, error) {
	var base, head []string
	for _, k := range task.Kernels {
		head = append(head, task.Head.Names(k.Head)...)
		if task.Mode == worker.Compare && !k.BaseUsesHeadEntry {
			base = append(base, task.Base.Names(&k.Base)...)
		}
	}
	policy := c.policyNames()
	host := environ.Parse(os.Environ())
	remote := place.Environment(opts) != place.Local
	vars := worker.Variables{Values: map[string]string{}}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(base, head)))) {
		trusted := slices.Contains(policy, name) || slices.Contains(base, name)
		// A change that mends a refusal by adding to pass_env must not be refused itself.
		mends := trusted && c.headFile != nil && glob.AnyName(c.headFile.PassEnv, name) && !glob.AnyName(task.PassEnv, name)
		needed := slices.Contains(head, name) && !mends
		if needed {
			vars.Named = append(vars.Named, name)
		}
		found, err := host.Named([]string{name}, task.PassEnv)
		if environ.DescribesMachine(name) && (err == nil || opts.Ray != nil) {
			continue // the worker has its own
		}
		// A secret can have any name. Only the owner of this machine may send a value
		// that could be one to where it would not otherwise be.
		if remote && !environ.IsSetting(found[name]) && !glob.AnyName(task.PassEnv, name) && (!trusted || c.Limits != nil) {
			err = environ.NeedsPass(name, "may hold a credential")
		}
		switch {
		case err == nil:
			maps.Copy(vars.Values, found)
		case needed:
			return vars, err
		case mends:
			c.warn("commands ran without $%s, because pass_env takes effect once it is on the target branch", name)
		}
	}
	return vars, nil
}

// policyNames returns the variables that the policy's own entries name.
func (c *change) policyNames() (names []string) {
	side := worker.Side{Builds: c.policy.Builds}
	for _, k := range c.policy.Kernels {
		names = append(names, side.Names(&k)...)
	}
	return names
}
