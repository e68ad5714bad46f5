package gate

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/org/magpie-action/internal/config"
	"github.com/org/magpie-action/internal/glob"
	"github.com/org/magpie-action/internal/usage"
)

// Limits is what the owner of the machines allows to repositories that are not
// their own. A zero number sets no limit.
type Limits struct {
	// MaxPairs and MaxTime cap the gate's keys of those names.
	MaxPairs int
	MaxTime  time.Duration
	// MaxServingTime caps gate.serving.max_time.
	MaxServingTime time.Duration
	// MaxGPUs is how many GPUs one job may reserve.
	MaxGPUs int
	// Pools holds globs of the selectors by which a job may choose its nodes:
	// accelerator:TYPE, label:KEY=VALUE and resource:NAME. If there are any, a
	// job must have a selector, and each that it has must match.
	Pools []string
	// PassEnv holds globs of what pass_env may name.
	PassEnv []string
}

// limitPolicy lowers the policy to the limits, and says so in the report.
func (c *change) limitPolicy() {
	l, g := c.Limits, &c.policy.Gate
	if l == nil {
		return
	}
	if l.MaxPairs > 0 && g.MaxPairs > l.MaxPairs {
		c.warn("max_pairs is %d, and the bot's operator allows %d", g.MaxPairs, l.MaxPairs)
		g.MaxPairs = l.MaxPairs
	}
	if l.MaxTime > 0 && g.MaxTime > l.MaxTime {
		c.warn("max_time is %v, and the bot's operator allows %v", g.MaxTime, l.MaxTime)
		g.MaxTime = l.MaxTime
	}
	if l.MaxServingTime > 0 && g.Serving.MaxTime > l.MaxServingTime {
		if c.policy.HasBenchmarks() {
			c.warn("gate.serving.max_time is %v, and the bot's operator allows %v", g.Serving.MaxTime, l.MaxServingTime)
		}
		g.Serving.MaxTime = l.MaxServingTime
	}
	c.policy.PassEnv = slices.DeleteFunc(slices.Clone(c.policy.PassEnv), func(name string) bool {
		refused := !glob.AnyName(l.PassEnv, name)
		if refused {
			c.warn("pass_env names %s, which the bot's operator does not pass on", name)
		}
		return refused
	})
	c.policy.Ray = c.limitRay(c.policy.Ray)
}

func (c *change) limitRay(r *config.Ray) *config.Ray {
	// Unless the node has its own program, this path is read on the driver's disk.
	if c.Limits != nil && r != nil && r.MagpieInstallPath != "" && (r.InstallMagpie == nil || *r.InstallMagpie) {
		c.warn("magpie_install_path is ignored: the bot sends its own program")
		r = new(*r)
		r.MagpieInstallPath = ""
	}
	return r
}

// admit refuses a pool that is out of bounds, or a server that takes too many GPUs.
func (l *Limits) admit(pools []Pool, serverGPUs int) error {
	if l != nil && l.MaxGPUs > 0 && serverGPUs > l.MaxGPUs {
		return usage.Errorf("a benchmark takes %d GPUs, and the bot's operator allows %d: lower TP", serverGPUs, l.MaxGPUs)
	}
	for _, pool := range pools {
		if l == nil || pool.Options.Ray == nil {
			continue
		}
		where, p := "ray_config", pool.Options.Ray.Placement
		if pool.Target.Name != "" {
			where = fmt.Sprintf("target %q", pool.Target.Name)
		}
		if l.MaxGPUs > 0 && (p.Exclusive || p.GPUs != nil && *p.GPUs > float64(l.MaxGPUs)) {
			return usage.Errorf("%s asks for more than the bot's operator allows: leave exclusive out, and keep entrypoint_num_gpus within %d", where, l.MaxGPUs)
		}
		chosen := pool.selectors()
		refused := slices.ContainsFunc(chosen, func(s string) bool { return !glob.AnyName(l.Pools, s) })
		if len(l.Pools) > 0 && (refused || len(chosen) == 0) {
			return usage.Errorf("%s chooses its nodes by [%s], and the bot's operator allows only [%s]: set accelerator_type, label_selector or entrypoint_resources to match",
				where, strings.Join(chosen, ", "), strings.Join(l.Pools, ", "))
		}
	}
	return nil
}

func (p Pool) selectors() (all []string) {
	placement := p.Options.Ray.Placement
	if placement.AcceleratorType != "" {
		all = append(all, "accelerator:"+placement.AcceleratorType)
	}
	for key, value := range placement.LabelSelector {
		all = append(all, "label:"+key+"="+value)
	}
	for name, amount := range placement.Resources {
		if amount > 0 { // none of a resource is found on every node
			all = append(all, "resource:"+name)
		}
	}
	slices.Sort(all)
	return all
}
