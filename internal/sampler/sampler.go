// Package sampler decides what to run next and when to stop, and gives each
// case its verdict.
//
// A caller warms its commands up, describes them in a [Plan] and hands [Run] a
// [Bench] that starts the processes. The sampler reads no clock and draws every
// coin from the plan's seed, so the same values always give the same outcomes.
// That is how package replay measures it. The mathematics is in package stats,
// and docs/verdicts.md tells the whole story.
package sampler

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
)

// Run measures the plan's commands until each case has a verdict or the budget
// is spent. It returns the outcomes by command and case, with nil for a command
// that the bench abandoned. A budget too small ever to block a change is a
// usage error, returned before anything runs.
func Run(ctx context.Context, plan Plan, bench Bench) ([][]Outcome, error) {
	if !(plan.FalseAlarmRate > 0 && plan.FalseAlarmRate < 1) {
		return nil, fmt.Errorf("false alarm rate is %v: it must lie between 0 and 1", plan.FalseAlarmRate)
	}
	s := &sampler{plan: plan, bench: bench, coins: rand.New(rand.NewPCG(uint64(plan.Seed), coinStream))}
	commands := newCommands(plan)
	kernels := groupByKernel(commands, plan)
	if err := checkBudget(kernels); err != nil {
		return nil, err
	}
	outcomes := make([][]Outcome, len(commands))
	for _, k := range kernels {
		if err := s.measure(ctx, k); err != nil {
			return nil, err
		}
		for _, c := range k.commands {
			if !c.abandoned {
				outcomes[c.index] = c.outcomes(k)
			}
			c.judges = nil
		}
	}
	return outcomes, nil
}

// coinStream keeps the coins apart from whatever else is drawn from the seed.
const coinStream = 0x6d6167706965

type sampler struct {
	plan  Plan
	bench Bench
	coins *rand.Rand
	first []float64 // the values of a pair's first run
}

// measure spends a kernel's budget, first on the cases that can block, and what
// is left on gains and report-only cases. Commands take turns, a pair at a
// time, so that a noisy one cannot starve the others.
func (s *sampler) measure(ctx context.Context, k *kernel) error {
	for _, level := range []need{required, optional} {
		done := func(c *command) bool {
			return c.abandoned || c.need < level || c.pairs >= k.MaxPairs || !k.affords(c)
		}
		for queue := slices.Clone(k.commands); len(queue) > 0; queue = slices.DeleteFunc(queue, done) {
			// Refreshes go together, so that a bench whose commands share their
			// caches need empty them only once.
			for _, turn := range []func(context.Context, *kernel, *command) error{s.refreshIfDue, s.runNext} {
				if err := each(queue, done, func(c *command) error { return turn(ctx, k, c) }); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// each calls f for the commands that are not done, and gives up those that the
// bench abandons.
func each(commands []*command, done func(*command) bool, f func(*command) error) error {
	for _, c := range commands {
		if done(c) {
			continue
		}
		if err := f(c); errors.Is(err, ErrAbandon) {
			c.abandoned = true
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (s *sampler) refreshIfDue(ctx context.Context, k *kernel, c *command) error {
	if !c.refreshDue(k.MaxPairs, k.halfSpent()) {
		return nil
	}
	c.startRounds()
	return s.bench.Refresh(ctx, c.index)
}

// runNext runs a pair of c, or head alone if no open case has a use for base's run.
func (s *sampler) runNext(ctx context.Context, k *kernel, c *command) error {
	if !c.onlyWatching() {
		return s.runPair(ctx, k, c)
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	values, took, err := s.bench.RunAlone(ctx, c.index, c.subset())
	k.spent[Head] += took
	if err = cmp.Or(err, c.checkValues(values)); err != nil {
		return err
	}
	c.watch(values)
	return nil
}

// runPair runs one pair of c, in an order drawn by a coin of its own. The open
// cases change only between pairs, so the choice of them cannot depend on the coin.
func (s *sampler) runPair(ctx context.Context, k *kernel, c *command) error {
	lead := Side(s.coins.IntN(2))
	values, err := s.run(ctx, k, c, lead)
	if err != nil {
		return err
	}
	s.first = append(s.first[:0], values...)
	if values, err = s.run(ctx, k, c, Head-lead); err != nil {
		return err
	}
	base, head := s.first, values
	if lead == Head {
		base, head = head, base
	}
	c.add(base, head, lead == Head)
	if s.plan.Progress != nil {
		s.plan.Progress(c.index, c.pairs, len(c.open))
	}
	return nil
}

func (s *sampler) run(ctx context.Context, k *kernel, c *command, side Side) ([]float64, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	values, took, err := s.bench.Run(ctx, c.index, side, c.subset())
	k.spent[side] += took
	return values, cmp.Or(err, c.checkValues(values))
}

// checkValues holds the values of a run to what [Bench] promises.
func (c *command) checkValues(values []float64) error {
	if len(values) != len(c.open) {
		return fmt.Errorf("kernel %s gave %d values for %d cases", c.Kernel, len(values), len(c.open))
	}
	if i := slices.IndexFunc(values, notFinite); i >= 0 {
		return fmt.Errorf("kernel %s gave %v, which is not a finite number", c.Kernel, values[i])
	}
	return nil
}

func notFinite(x float64) bool { return math.IsNaN(x) || math.IsInf(x, 0) }
