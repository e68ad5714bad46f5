package measure

import (
	"context"

	"github.com/org/magpie-action/internal/worker/program"
	"github.com/org/magpie-action/internal/worker/runner"
)

// This file serves a command whose head has no base to be held to.

// TestOnce runs head's testcase once, if that is due. The error is a
// [*program.Fault] if it fails or has failed.
func (c *Command) TestOnce(ctx context.Context) error {
	t := c.Sides[head].Testcase
	if t.Due() {
		t.done = true
		_, err := t.Runner.Run(ctx, runner.Round{Seed: t.Seeds.next(head), WarmUp: true})
		if err == nil {
			err = c.Outputs.CheckAlone(ctx)
		}
		t.fault = program.AsFault(err)
		if err != nil {
			return err
		}
	}
	if t != nil && t.fault != nil {
		return t.fault
	}
	return c.wrongOutputs()
}

// RunOnce calls [Command.TestOnce], and then runs head's benchmark once.
func (c *Command) RunOnce(ctx context.Context) error {
	if err := c.TestOnce(ctx); err != nil {
		return err
	}
	result, err := c.run(ctx, head, runner.Round{WarmUp: true})
	if err == nil {
		err = c.checkOutputsAlone(ctx)
	}
	if err == nil {
		c.Sides[head].First = result
	}
	return err
}

// checkOutputsAlone checks head's outputs where base has none to compare them with.
// The error is a [*program.Fault] if they fail.
func (c *Command) checkOutputsAlone(ctx context.Context) error {
	if err := c.Outputs.CheckAlone(ctx); err != nil {
		return err
	}
	if err := c.wrongOutputs(); err != nil {
		return err
	}
	if fault := c.Outputs.Unwritten(); fault != nil {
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
