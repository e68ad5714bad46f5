package build

import (
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/org/magpie-action/internal/worker"
	"github.com/org/magpie-action/internal/worker/program"
	"github.com/org/magpie-action/internal/worker/side"
)

// A Pair holds the builders of base and head.
type Pair [2]*Builder

// Build builds both sides at once.
func (p Pair) Build(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, b := range p {
		group.Go(func() error { return b.build(ctx) })
	}
	return group.Wait()
}

// CachesFilled reports whether runs have left files in either side's folder, as
// a JIT or an autotuner does.
func (p Pair) CachesFilled() bool {
	return slices.ContainsFunc(p[:], func(b *Builder) bool { return len(b.Side.Dir.Grown()) > 0 })
}

// EmptyCaches puts both sides back as their builds left them. A side is built
// again if a run has changed a file that its build made, as a tuner may.
func (p Pair) EmptyCaches(ctx context.Context) error {
	for _, b := range p {
		whole, err := b.Side.Reset(ctx)
		if err != nil {
			return err
		}
		if whole {
			continue
		}
		worked := slices.DeleteFunc(b.jobs(), (*Job).failed)
		if err := b.build(ctx); err != nil {
			return err
		}
		if fault := worked.Result().Fault; fault != nil {
			return fmt.Errorf("%s built once and then failed to, so the machine or the build is unreliable: %w", b.Side.Name, fault)
		}
	}
	return nil
}

// Blame returns the faults to lay on each side of a kernel, given those that they
// had. Head does not take all the blame when base's own entry does not build
// either. If both lack a program the machine is at fault, which is an error.
func Blame(k *worker.Kernel, faults [2]*program.Fault) ([2]*program.Fault, error) {
	base, head := faults[side.Base], faults[side.Head]
	switch {
	case base == nil || head == nil || k.Borrowed:
	case base.NotFound && head.NotFound:
		return faults, fmt.Errorf("the worker lacks a program that both sides of %s need: install it, or see magpie doctor: %w", k.ID(), head)
	default:
		shared := *head // other kernels may have the same job
		shared.Reason += " (base does not build either)"
		faults[side.Head] = &shared
	}
	return faults, nil
}

// SameCode returns why a change seems not to have reached a kernel's build, or "".
// Both sides have built, from different trees.
func SameCode(k *worker.Kernel, base, head Result) string {
	switch {
	case !base.Made.Same(head.Made):
	case len(head.Made) == 0:
		return "its build wrote no file in its working_dir, so both sides may be running the same code"
	case k.SourcesDiffer:
		return "its sources differ, but the built files do not, so both sides may be running the same code"
	}
	return ""
}
