package measure

import (
	"context"
	"errors"
	"fmt"

	"github.com/org/magpie-action/internal/read/harness"
	"github.com/org/magpie-action/internal/sampler"
	"github.com/org/magpie-action/internal/usage"
	"github.com/org/magpie-action/internal/worker"
	"github.com/org/magpie-action/internal/worker/program"
	"github.com/org/magpie-action/internal/worker/runner"
	"github.com/org/magpie-action/internal/worker/side"
	"github.com/org/magpie-action/report"
)

// Caches stands for what a JIT or an autotuner leaves in the sides' folders.
type Caches interface {
	CachesFilled() bool
	EmptyCaches(context.Context) error
}

// WarmUp tests every command and runs it once a side, to learn its cases. It
// reports whether that filled a side's caches.
func WarmUp(ctx context.Context, kernels []*Kernel, caches Caches, log *worker.Reporter) (filled bool, err error) {
	for _, k := range kernels {
		if k.Removed || k.Fault[head] != nil {
			continue
		}
		log.Say(worker.StageCheck, "%s", k.ID)
		for _, c := range k.Commands {
			if err := c.warmUp(ctx, log); err != nil {
				return false, err
			}
		}
	}
	if !caches.CachesFilled() {
		return false, nil
	}
	// The first runs may have spent most of their time compiling, which says
	// nothing of their pace.
	for _, k := range kernels {
		for _, c := range k.Commands {
			if !c.Works() || k.SlowStart {
				continue
			}
			if err := c.warmAgain(ctx); err != nil && !errors.Is(err, sampler.ErrAbandon) {
				return false, err
			}
		}
	}
	return true, nil
}

// warmUp starts with head, because there is no call to run base when head is broken.
func (c *Command) warmUp(ctx context.Context, log *worker.Reporter) error {
	k := c.Kernel
	for _, which := range []side.Index{head, base} {
		b := c.Sides[which]
		if b == nil || k.Fault[which] != nil {
			return c.checkHeadAlone(ctx)
		}
		log.Status(worker.StageCheck, "%s: %s", b.SideName, c.ID())
		err := c.Warm(ctx, which)
		if errors.Is(err, harness.ErrConfig) {
			if which == head {
				return usage.Errorf("kernel %s: %w", k.ID, err)
			}
			// Refusing base's entry would also refuse the change that mends it.
			err = unreadable(err)
		}
		if wrong, _ := c.Outputs.Wrong(); wrong != nil {
			c.Sides[head].fault = wrong
			return nil
		}
		if b.fault = program.AsFault(err); b.fault != nil {
			if b.fault.Hung {
				k.Fault[which] = b.fault // its other cells would each cost a timeout too
			}
			return c.checkHeadAlone(ctx)
		}
		if err != nil {
			return err
		}
	}
	c.agreeOnClock()
	c.Sides[head].fault = c.Outputs.Dropped()
	return nil
}

// unreadable returns the fault of a side whose entry cannot read its output.
func unreadable(err error) *program.Fault {
	return &program.Fault{Kind: report.FaultNoNumber, Reason: err.Error()}
}

// checkHeadAlone ends the warm-up of a command that lacks a working side.
func (c *Command) checkHeadAlone(ctx context.Context) error {
	h := c.Sides[head]
	if !h.works() {
		return nil
	}
	err := c.checkOutputsAlone(ctx)
	if h.fault = program.AsFault(err); h.fault != nil {
		return nil
	}
	return err
}

// checkOutputsAlone checks head's outputs where base has none to hold them to.
// The error is a [*program.Fault] if they fail.
func (c *Command) checkOutputsAlone(ctx context.Context) error {
	if err := c.Outputs.CheckAlone(ctx); err != nil {
		return err
	}
	if err := c.wrongOutputs(); err != nil {
		return err
	}
	// A broken base may predate an output, and then so may head.
	if fault := c.Outputs.Unwritten(); fault != nil && (c.Sides[base] == nil || c.Kernel.Borrowed) {
		return fault
	}
	return nil
}

// wrongOutputs returns the fault in head's outputs, or nil.
func (c *Command) wrongOutputs() error {
	if fault, _ := c.Outputs.Wrong(); fault != nil {
		return fault
	}
	return nil
}

// agreeOnClock times both sides from outside if one must be and the other may.
func (c *Command) agreeOnClock() {
	b, h := c.Sides[base], c.Sides[head]
	if b.First.ClockOpen && h.First.ClockOpen && (b.WallClock || h.WallClock) {
		for _, b := range c.Sides {
			b.WallClock = true
			b.First.Result = runner.WallClock(b.First.Took)
		}
	}
}

// Test runs a side's testcase for the command, if that is due. The error is a
// [*program.Fault] if it fails or has failed, or if head's outputs are wrong.
func (c *Command) Test(ctx context.Context, which side.Index) error {
	t := c.Sides[which].Testcase
	if t == nil {
		return nil
	}
	if t.Due() {
		t.done = true
		_, err := t.Runner.Run(ctx, runner.Round{Seed: t.Seeds.next(which), WarmUp: true})
		if err == nil && c.Sides[base] == nil {
			err = c.Outputs.CheckAlone(ctx)
		}
		if fault := program.AsFault(err); fault != nil {
			t.fault = fault
		} else if err != nil {
			return err
		}
	}
	if t.fault != nil {
		return t.fault
	}
	return c.wrongOutputs()
}

// Warm runs a side's testcase and then its benchmark. A run of either side may
// show head's outputs to be wrong, and then returns that fault.
func (c *Command) Warm(ctx context.Context, which side.Index) error {
	if err := c.Test(ctx, which); err != nil {
		return err
	}
	b := c.Sides[which]
	result, err := c.run(ctx, which, runner.Round{WarmUp: true})
	if err == nil && c.Sides[base] == nil {
		err = c.checkOutputsAlone(ctx)
	}
	if err != nil {
		return err
	}
	b.warm = true
	b.pace = result.Took
	if b.First.Result == nil {
		b.First = result
		b.WallClock = result.Format == harness.Wall
	}
	return nil
}

// run runs a side's benchmark once, with the next seed.
func (c *Command) run(ctx context.Context, which side.Index, round runner.Round) (runner.Result, error) {
	b := c.Sides[which]
	round.Seed = c.Seeds.next(which)
	round.WallClock = b.WallClock
	result, err := b.Runner.Run(ctx, round)
	if err == nil {
		err = c.wrongOutputs()
	}
	return result, err
}

// warmAgain warms up a command that has worked before.
func (c *Command) warmAgain(ctx context.Context) error {
	for _, which := range []side.Index{head, base} {
		if err := c.Warm(ctx, which); err != nil {
			return c.abandon(which, err)
		}
	}
	return nil
}

// abandon handles an error from a command that has worked before. Head is blamed
// for its own, and the result is then [sampler.ErrAbandon]. One from base casts
// doubt on the machine, and so on every result.
func (c *Command) abandon(which side.Index, err error) error {
	fault := program.AsFault(err)
	if errors.Is(err, harness.ErrConfig) {
		fault = unreadable(err)
	}
	switch wrong, _ := c.Outputs.Wrong(); {
	case fault == nil:
		return err
	case which == base && fault != wrong:
		return fmt.Errorf("base failed in %s after it had worked, so the machine or the benchmark is unreliable: %w", c.ID(), fault)
	}
	c.Sides[head].fault = fault
	return sampler.ErrAbandon
}
