package plan

import (
	"context"
	"path/filepath"
	"slices"

	"github.com/org/magpie-action/internal/worker/measure"
	"github.com/org/magpie-action/internal/worker/side"
	"github.com/org/magpie-action/internal/worker/workspace"
)

var _ measure.Builds = (*Comparison)(nil)

// reproducible is how often both sides must have made the same code again, to be
// trusted to. Builds that draw one of two versions get there 1 time in 256.
const reproducible = 4

// MayVary implements [measure.Builds].
func (c *Comparison) MayVary(m *measure.Kernel) bool {
	k := c.kernelOf(m)
	return len(c.builtCode(k)) > 0 && c.Machine.Store.Repeats(c.method(k)) < reproducible
}

// Rebuild implements [measure.Builds].
func (c *Comparison) Rebuild(ctx context.Context, kernels []*measure.Kernel) (changed []*measure.Kernel, err error) {
	before := map[string]string{}
	for _, m := range kernels {
		for _, path := range c.builtCode(c.kernelOf(m)) {
			before[path] = workspace.CodeHash(path)
		}
	}
	if err := c.Builders.Rebuild(ctx); err != nil {
		return nil, err
	}
	for _, m := range kernels {
		k := c.kernelOf(m)
		same := !slices.ContainsFunc(c.builtCode(k), func(path string) bool { return workspace.CodeHash(path) != before[path] })
		if !same {
			changed = append(changed, m)
		}
		if err := c.Builders[side.Head].Side.Dir.NoteRepeat(c.method(k), same); err != nil {
			return nil, err
		}
	}
	return changed, nil
}

func (c *Comparison) kernelOf(m *measure.Kernel) *Kernel {
	return c.Kernels[slices.IndexFunc(c.Kernels, func(k *Kernel) bool { return k.Measure == m })]
}

// builtCode returns the built files that the kernel's runs use, on both sides.
func (c *Comparison) builtCode(k *Kernel) []string {
	r := c.reached[k]
	if r == nil {
		return nil
	}
	// Bytecode holds the time of its source, and no draw.
	return slices.DeleteFunc(append(r.Used(side.Base), r.Used(side.Head)...), func(path string) bool { return filepath.Ext(path) == ".pyc" })
}

// method identifies how the kernel is built on both sides, whatever its sources.
func (c *Comparison) method(k *Kernel) string {
	var parts []string
	for which, b := range c.Builders {
		parts = append(parts, b.Side.Dir.Method(), k.Jobs[which].Recipes())
	}
	return workspace.Digest(parts)
}
