package plan

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/org/magpie-action/internal/worker"
	"github.com/org/magpie-action/internal/worker/build"
	"github.com/org/magpie-action/internal/worker/measure"
	"github.com/org/magpie-action/internal/worker/serving"
	"github.com/org/magpie-action/internal/worker/side"
)

// A Comparison holds the kernels that are planned for a base and a head.
type Comparison struct {
	Planner
	Kernels []*Kernel
}

// Add plans more kernels.
func (c *Comparison) Add(ctx context.Context, specs ...worker.Kernel) error {
	for _, spec := range specs {
		k, err := c.Plan(ctx, spec)
		if err != nil {
			return err
		}
		c.Kernels = append(c.Kernels, k)
		if e := k.Entries[side.Head]; e != nil && namesCheckout(e) {
			c.Log.Warn("%s: its entry names the checkout by its full path, so both sides read the same files there: write ${MAGPIE_ROOT} for each side's own", e.ID)
		}
	}
	return nil
}

// namesCheckout reports whether an entry reaches into the driver's working tree,
// which is the same for both sides.
func namesCheckout(e *side.Entry) bool {
	texts := slices.Concat(e.Compile.Texts(), e.Testcase.Texts(), e.Bench.Texts(), slices.Collect(maps.Values(e.Env)))
	for _, name := range e.Builds {
		texts = append(texts, e.Side.Builds[name].Command.Texts()...)
	}
	return e.Side.Checkout != "" && strings.Contains(e.Side.MachineEnv.Expand(strings.Join(texts, " ")), e.Side.Checkout+"/")
}

// NoteBuilds lays the faults of the builds, which are over, on the kernels, and
// warns of a change that seems not to have reached them.
func (c *Comparison) NoteBuilds() (err error) {
	treesDiffer := c.Builders[side.Base].Side.Tree() != c.Builders[side.Head].Side.Tree()
	for _, k := range c.Kernels {
		base, head := k.Jobs[side.Base].Result(), k.Jobs[side.Head].Result()
		faults := &k.Measure.Fault
		faults[side.Base] = cmp.Or(faults[side.Base], base.Fault)
		faults[side.Head] = head.Fault
		k.baseReused = base.Reused
		if treesDiffer && len(k.Jobs[side.Head]) > 0 && faults[side.Base] == nil && faults[side.Head] == nil {
			if why := build.SameCode(&k.Spec, base, head); why != "" {
				c.Log.Warn("%s: %s", k.Spec.ID(), why)
			}
		}
		if *faults, err = c.Builders.Blame(&k.Spec, *faults); err != nil {
			return err
		}
	}
	return nil
}

// Specs returns the kernels as the task gave them.
func (c *Comparison) Specs() (specs []worker.Kernel) {
	for _, k := range c.Kernels {
		specs = append(specs, k.Spec)
	}
	return specs
}

// ToMeasure returns the kernels as package measure takes them.
func (c *Comparison) ToMeasure() (kernels []*measure.Kernel) {
	for _, k := range c.Kernels {
		kernels = append(kernels, k.Measure)
	}
	return kernels
}

// Servers returns the serving benchmarks whose head has built.
func (c *Comparison) Servers() (benchmarks []*serving.Benchmark) {
	for _, k := range c.Kernels {
		if k.Serving != nil && k.Measure.Fault[side.Head] == nil {
			benchmarks = append(benchmarks, k.Serving)
		}
	}
	return benchmarks
}

// Close closes the kernels' runners.
func (c *Comparison) Close() (err error) {
	for _, k := range c.Kernels {
		err = errors.Join(err, k.Close())
	}
	return err
}
