package measure

import (
	"context"
	"errors"
	"fmt"

	"github.com/org/magpie-action/internal/read/harness"
	"github.com/org/magpie-action/internal/sampler"
	"github.com/org/magpie-action/internal/worker/program"
	"github.com/org/magpie-action/internal/worker/runner"
	"github.com/org/magpie-action/internal/worker/side"
)

// A Testcase is one side's test, which may cover several cells of a matrix.
type Testcase struct {
	// Name holds the matrix values that it depends on.
	Name   string
	Runner runner.Runner
	// Seeds is shared with the other side's testcase.
	Seeds *Seeds

	// done means that it has run since the caches were last emptied.
	done    bool
	history history
	fault   *program.Fault
}

// Due reports whether there is a testcase that is yet to run.
func (t *Testcase) Due() bool { return t != nil && !t.done }

// test runs the command's tests, if they are due. The error is [sampler.ErrAbandon]
// if head fails.
func (c *Command) test(ctx context.Context) error {
	var testcases, models [2]*Testcase
	for which, b := range c.Sides {
		if b == nil || b.fault != nil {
			continue
		}
		if t := b.Testcase; t != nil && t.fault != nil {
			c.giveUp(side.Index(which), t.fault) // it failed for an earlier cell
			continue
		}
		testcases[which] = b.Testcase
		models[which] = b.Model
	}
	if c.Sides[head].fault != nil {
		return sampler.ErrAbandon
	}
	if testcases[base].Due() || testcases[head].Due() {
		err := c.runTestcases(ctx, testcases)
		for which, t := range testcases {
			if t != nil {
				t.fault = c.Sides[which].fault
			}
		}
		if err != nil {
			return err
		}
	}
	if models[base] != nil && models[head].Due() && c.Sides[base].fault == nil {
		return c.compareModels(ctx, models)
	}
	if wrong, _ := c.Outputs.Wrong(); wrong != nil {
		return c.blameHead(wrong) // an earlier cell's testcase found it
	}
	return nil
}

// testPair returns the pair that runs the tests.
func (c *Command) testPair(ctx context.Context, tests [2]*Testcase) pair {
	p := pair{lead: head, run: func(which side.Index) error {
		t := tests[which]
		result, err := t.Runner.Run(ctx, runner.Round{Seed: t.Seeds.next(which), WarmUp: true})
		return c.afterRun(which, t.history.hasWorked(), result, err)
	}}
	for which, t := range tests {
		if t != nil {
			t.done = true
			p.histories[which] = &t.history
		}
	}
	return p
}

func (c *Command) runTestcases(ctx context.Context, tests [2]*Testcase) error {
	p := c.testPair(ctx, tests)
	if err := c.runPair(p); err != nil || tests[head] == nil || tests[base] == nil || c.Sides[base].fault != nil {
		return err
	}
	fault, err := c.followUp(tests[head].Name, p.histories[base], p.histories[head], func() (bool, error) {
		err := c.runPair(p)
		return c.Sides[base].fault == nil, err
	})
	if fault != nil {
		return c.blameHead(fault)
	}
	return err
}

// compareModels has the Python runner call each side's model, so that its outputs
// are compared. Nobody asked for that, so a model that it cannot call on base is
// no fault of either side.
func (c *Command) compareModels(ctx context.Context, models [2]*Testcase) error {
	k := c.Kernel
	p := c.testPair(ctx, models)
	onBase := p
	onBase.histories[head] = nil
	faults, err := k.runPair(onBase)
	if err != nil {
		return err
	}
	if fault := faults[base]; fault != nil {
		k.notes = append(k.notes, fmt.Sprintf("%s: its model's outputs were not compared, because base's cannot be called: %s", k.ID, fault.Reason))
		return nil
	}
	// Head's run takes the seed of base's latest. Only if it fails are both run again.
	if err = p.run(head); program.AsFault(err) != nil || errors.Is(err, harness.ErrConfig) {
		return c.runPair(p)
	}
	if wrong, _ := c.Outputs.Wrong(); wrong != nil {
		return c.blameHead(wrong)
	}
	return err
}
