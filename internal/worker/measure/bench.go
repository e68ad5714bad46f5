package measure

import (
	"context"
	"time"

	"github.com/org/magpie-action/internal/config"
	"github.com/org/magpie-action/internal/plain"
	"github.com/org/magpie-action/internal/read/harness"
	"github.com/org/magpie-action/internal/sampler"
	"github.com/org/magpie-action/internal/usage"
	"github.com/org/magpie-action/internal/worker"
	"github.com/org/magpie-action/internal/worker/runner"
	"github.com/org/magpie-action/internal/worker/side"
)

// MaxCases bounds a task's cases, and with them the size of its report.
const MaxCases = 20_000

// A Bench lets the sampler run the commands that work on both sides.
type Bench struct {
	// Plan is what the sampler will be given.
	Plan sampler.Plan

	kernels  []*Kernel
	commands []*pairedCommand // in the order of Plan.Commands
	caches   Caches
	log      *worker.Reporter
	// justEmptied means that no pair has run since the caches were emptied.
	justEmptied bool
}

var _ sampler.Bench = (*Bench)(nil)

// NewBench calls [WarmUp], and fixes the cases from what that found.
func NewBench(ctx context.Context, kernels []*Kernel, caches Caches, gate config.Gate, seed int64, log *worker.Reporter) (*Bench, error) {
	filled, err := WarmUp(ctx, kernels, caches, log)
	if err != nil {
		return nil, err
	}
	b := &Bench{kernels: kernels, caches: caches, log: log}
	b.Plan = sampler.Plan{FalseAlarmRate: gate.FalseAlarmRate, MaxPairs: gate.MaxPairs, MaxTime: gate.MaxTime, Seed: seed}
	b.Plan.Progress = func(i, pairs, open int) {
		log.Status(worker.StageMeasure, "%s: pair %d, %d of %d cases open", b.commands[i].ID(), pairs, open, len(b.commands[i].measured))
	}
	total := 0
	for _, k := range kernels {
		for _, c := range k.Commands {
			if !c.Sides[head].works() {
				continue
			}
			k.Format = c.Sides[head].First.Format
			shared := c.match()
			if total += len(c.cases) + len(shared); total > MaxCases {
				return nil, usage.Errorf("the selected kernels have more than the limit of %d cases: "+
					"run fewer at a time with --kernel, or filter their benchmarks", MaxCases)
			}
			if len(shared) > 0 {
				b.add(c.pair(shared), filled)
			}
		}
	}
	return b, nil
}

func (b *Bench) add(p *pairedCommand, cachesFilled bool) {
	command := sampler.Command{
		Kernel: p.Kernel.ID,
		Pace:   [2]time.Duration{p.Sides[base].pace, p.Sides[head].pace},
		Budget: p.Kernel.Budget,
		Cached: cachesFilled && !p.Kernel.ReportOnly, // what cannot block needs no confirming
	}
	for _, c := range p.measured {
		command.Cases = append(command.Cases, sampler.Case{
			Unit:           c.Unit,
			HigherIsBetter: c.Better == string(harness.Higher),
			Threshold:      c.Threshold, MinDelta: c.MinDelta, Exact: c.Exact, ReportOnly: c.ReportOnly,
		})
	}
	b.commands = append(b.commands, p)
	b.Plan.Commands = append(b.Plan.Commands, command)
}

func (b *Bench) caseCount() int {
	n := 0
	for _, p := range b.commands {
		n += len(p.measured)
	}
	return n
}

// Measure runs pairs until every case has its verdict.
func (b *Bench) Measure(ctx context.Context) error {
	if len(b.commands) == 0 {
		return nil
	}
	b.log.Say(worker.StageMeasure, "%s, base and head in random order", plain.Count(b.caseCount(), "case"))
	outcomes, err := sampler.Run(ctx, b.Plan, b)
	if err != nil {
		return err
	}
	for i, p := range b.commands {
		if outcomes[i] != nil {
			p.settle(outcomes[i])
		}
	}
	return nil
}

// Run implements [sampler.Bench].
func (b *Bench) Run(ctx context.Context, i int, which side.Index, cases []int) ([]float64, time.Duration, error) {
	return b.run(ctx, b.commands[i], which, cases, nil)
}

// RunAlone implements [sampler.Bench].
func (b *Bench) RunAlone(ctx context.Context, i int, cases []int) ([]float64, time.Duration, error) {
	defer b.commands[i].Seeds.retire()
	return b.Run(ctx, i, head, cases)
}

// run pins the run to cpus, unless that is nil.
func (b *Bench) run(ctx context.Context, p *pairedCommand, which side.Index, cases, cpus []int) ([]float64, time.Duration, error) {
	if !p.Sides[which].warm {
		if err := p.warmAgain(ctx); err != nil {
			return nil, 0, err
		}
	}
	b.justEmptied = false
	result, err := p.run(ctx, which, runner.Round{Cases: p.rowsOf(which, cases), CPUs: cpus})
	var values []float64
	if err == nil {
		values, err = p.take(which, result.Result, cases)
	}
	if err != nil {
		return nil, 0, p.abandon(which, err)
	}
	return values, result.Took, nil
}

// Refresh implements [sampler.Bench]. The caches belong to the sides, so the
// other commands lose theirs too, and warm up again when they are next run.
func (b *Bench) Refresh(ctx context.Context, i int) error {
	b.log.Say(worker.StageConfirm, "%s looks slower: measuring it again with fresh caches", b.commands[i].ID())
	if !b.justEmptied {
		b.justEmptied = true
		if err := b.caches.EmptyCaches(ctx); err != nil {
			return err
		}
		for _, p := range b.commands {
			for _, s := range p.Sides {
				s.warm = false
				if s.Testcase != nil {
					s.Testcase.done = false
				}
			}
		}
	}
	return b.commands[i].warmAgain(ctx)
}
