package modes

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/org/magpie-action/internal/read/harness"
	"github.com/org/magpie-action/internal/sampler"
	"github.com/org/magpie-action/internal/usage"
	"github.com/org/magpie-action/internal/worker"
	"github.com/org/magpie-action/internal/worker/program"
)

// warmUp checks every command and runs it once a side, to learn its cases. It
// reports whether that filled a side's caches.
func (r *run) warmUp(ctx context.Context) (cached bool, err error) {
	for _, k := range r.kernels {
		if k.Head == nil || k.fault[head] != nil {
			continue
		}
		r.say(worker.StageCheck, "%s", k.info.ID)
		for _, c := range k.commands {
			if err := r.warmCommand(ctx, c); err != nil {
				return false, err
			}
		}
	}
	if len(r.sides[base].dir.Grown())+len(r.sides[head].dir.Grown()) == 0 {
		return false, nil
	}
	// The first runs may have spent most of their time compiling, which says
	// nothing of their pace. A server's start is too dear to repeat for that.
	for _, k := range r.kernels {
		for _, c := range k.commands {
			if !c.ready() || c.halves[head].direct != nil {
				continue
			}
			if err := r.warmAgain(ctx, c); err != nil && !errors.Is(err, sampler.ErrAbandon) {
				return false, err
			}
		}
	}
	return true, nil
}

// ready reports whether both sides of the command work.
func (c *command) ready() bool {
	for _, h := range c.halves {
		if h == nil || h.warm == nil || h.fault != nil {
			return false
		}
	}
	return true
}

// warmCommand starts with head, because there is no call to run base when head
// is broken.
func (r *run) warmCommand(ctx context.Context, c *command) error {
	k := c.kernel
	for _, which := range []sampler.Side{head, base} {
		h := c.halves[which]
		if h == nil || k.fault[which] != nil {
			return c.goAlone(ctx)
		}
		r.status(worker.StageCheck, "%s: %s", h.side.name, c.id())
		err := r.warmHalf(ctx, h)
		if which == base && errors.Is(err, harness.ErrConfig) {
			// The change may be the one that supplies what base's entry lacks.
			h.options = withRoots(c.halves[head].options, h.options.Roots)
			if err = r.warmHalf(ctx, h); errors.Is(err, harness.ErrConfig) {
				err = &program.Fault{Reason: err.Error()}
			}
		}
		if errors.Is(err, harness.ErrConfig) {
			return usage.Errorf("kernel %s: %w", k.info.ID, err)
		}
		if fault := c.wrong(); fault != nil {
			c.halves[head].fault = fault
			return nil
		}
		if errors.As(err, &h.fault) {
			if h.fault.Hung {
				// Its other cells would each cost a timeout too.
				k.fault[which] = h.fault
			}
			return c.goAlone(ctx)
		}
		if err != nil {
			return err
		}
	}
	c.agreeOnClock()
	c.halves[head].fault = c.dropped()
	return nil
}

// goAlone ends the warm-up of a command that lacks a working side.
func (c *command) goAlone(ctx context.Context) error {
	h := c.halves[head]
	if h == nil || h.warm == nil || h.fault != nil {
		return nil
	}
	if err := c.markAlone(ctx); !errors.As(err, &h.fault) {
		return err
	}
	return nil
}

func withRoots(o harness.Options, roots []string) harness.Options {
	o.Roots = roots
	return o
}

// agreeOnClock times both testcases from outside if either must be.
func (c *command) agreeOnClock() {
	b, h := c.halves[base], c.halves[head]
	if b.wallIfUnread && h.wallIfUnread && (b.warm.Format == harness.Wall || h.warm.Format == harness.Wall) {
		for _, h := range c.halves {
			h.options.Format, h.warm = harness.Wall, wallResult(h.pace)
		}
	}
	b.wallIfUnread, h.wallIfUnread = false, false
}

// warmCheck runs the half's testcase, unless it has run with these caches.
func (r *run) warmCheck(ctx context.Context, h *half) error {
	c := h.check
	if c == nil {
		return nil
	}
	if c.generation != r.generation {
		c.generation = r.generation
		_, err := c.candidate.run(ctx)
		if err == nil && h.command.halves[base] == nil && !h.command.kernel.baseSits(c.candidate.exam) {
			err = c.candidate.exam.markAlone(ctx)
		}
		if errors.As(err, &c.fault) {
			c.fault = h.side.tidy(c.fault)
		} else if err != nil {
			return err
		}
	}
	if fault := cmp.Or(c.fault, h.command.wrong()); fault != nil {
		return fault
	}
	return nil
}

// warmHalf runs the testcase and then the benchmark. Either side's may show
// head's outputs to be wrong, and so return the fault that [command.wrong] gives.
func (r *run) warmHalf(ctx context.Context, h *half) error {
	if err := r.warmCheck(ctx, h); err != nil {
		return err
	}
	result, took, err := h.run(ctx)
	if err == nil && h.command.halves[base] == nil {
		err = h.command.markAlone(ctx)
	}
	if err != nil {
		return err
	}
	if fault := h.command.wrong(); fault != nil {
		return fault
	}
	h.generation, h.pace = r.generation, took
	if h.warm == nil {
		h.warm = result
	}
	return nil
}

// warmAgain warms up a command that has worked before.
func (r *run) warmAgain(ctx context.Context, c *command) error {
	for _, which := range []sampler.Side{head, base} {
		if err := r.warmHalf(ctx, c.halves[which]); err != nil {
			return c.lose(which, err)
		}
	}
	return nil
}

// lose handles an error from a command that has worked before. Head is blamed
// for its own, and the error is then [sampler.ErrAbandon]. One from base casts
// doubt on the machine, and so on every result.
func (c *command) lose(which sampler.Side, err error) error {
	fault, ok := errors.AsType[*program.Fault](err)
	if errors.Is(err, harness.ErrConfig) {
		fault, ok = &program.Fault{Reason: err.Error()}, true
	}
	switch {
	case !ok:
		return err
	case which == base && fault != c.wrong():
		return fmt.Errorf("base failed in %s after it had worked, so the machine or the benchmark is unreliable: %w", c.id(), fault)
	}
	c.halves[head].fault = fault
	return sampler.ErrAbandon
}
