package modes

import (
	"context"
	"fmt"
	"time"

	"github.com/org/magpie-action/internal/read/harness"
	"github.com/org/magpie-action/internal/sampler"
	"github.com/org/magpie-action/internal/usage"
	"github.com/org/magpie-action/internal/worker"
)

// maxCases bounds a task's cases, and with them the size of its report.
const maxCases = 20_000

// A bench lets the sampler run the commands that work on both sides.
type bench struct {
	*run
	plan     sampler.Plan
	subjects []*subject // in the order of plan.Commands
	// resetAt is how many runs there had been when the caches were last emptied.
	runs, resetAt int
	// turns counts each side's runs of each subject.
	turns [][2]int
}

var _ sampler.Bench = (*bench)(nil)

// newBench fixes the cases, from what warm-up found.
func (r *run) newBench(cached bool) (*bench, error) {
	g := r.task.Gate
	b := &bench{run: r, resetAt: -1, plan: sampler.Plan{
		FalseAlarmRate: g.FalseAlarmRate, MaxPairs: g.MaxPairs, MaxTime: g.MaxTime, Seed: r.task.Seed,
	}}
	b.plan.Progress = func(i, pairs, open int) {
		r.status(worker.StageMeasure, "%s: pair %d, %d of %d cases open", b.subjects[i].id(), pairs, open, len(b.subjects[i].measured))
	}
	total := 0
	for _, k := range r.kernels {
		for _, c := range k.commands {
			h := c.halves[head]
			if h == nil || h.warm == nil || h.fault != nil {
				continue
			}
			k.info.Format = h.warm.Format
			shared := r.match(c)
			if total += len(c.cases) + len(shared); total > maxCases {
				return nil, usage.Errorf("the selected kernels have more than the limit of %d cases: "+
					"run fewer at a time with --kernel, or filter their benchmarks", maxCases)
			}
			if len(shared) > 0 {
				b.add(r.newSubject(c, shared), cached)
			}
		}
	}
	return b, nil
}

func (b *bench) add(s *subject, cached bool) {
	if s.kernel.Base.Serving != nil && b.task.Gate.Serving.ReportOnly {
		for i := range s.measured {
			s.measured[i].ReportOnly = true
		}
		cached = false // nothing is blocked, so nothing needs confirming
	}
	command := sampler.Command{
		Kernel: s.kernel.info.ID, Cached: cached,
		Pace: [2]time.Duration{s.halves[base].pace, s.halves[head].pace},
	}
	if s.kernel.Base.Serving != nil {
		command.Budget = servingBudget(b.task.Gate.Serving)
	}
	for _, c := range s.measured {
		command.Cases = append(command.Cases, sampler.Case{
			HigherIsBetter: c.Better == string(harness.Higher),
			Threshold:      c.Threshold, MinDelta: c.MinDelta, Exact: c.Exact, ReportOnly: c.ReportOnly,
		})
	}
	b.subjects, b.plan.Commands = append(b.subjects, s), append(b.plan.Commands, command)
	b.turns = append(b.turns, [2]int{})
}

func (b *bench) caseCount() int {
	n := 0
	for _, s := range b.subjects {
		n += len(s.measured)
	}
	return n
}

// measure gives each subject's cases their verdicts.
func (b *bench) measure(ctx context.Context) error {
	if len(b.subjects) == 0 {
		return nil
	}
	b.say(worker.StageMeasure, "%s, base and head in random order", plural(b.caseCount(), "case"))
	b.forecast()
	outcomes, err := sampler.Run(ctx, b.plan, b)
	if err != nil {
		return err
	}
	for i, s := range b.subjects {
		if outcomes[i] != nil {
			s.settle(outcomes[i])
		}
	}
	return nil
}

// Run implements [sampler.Bench].
func (b *bench) Run(ctx context.Context, i int, which sampler.Side, cases []int) ([]float64, time.Duration, error) {
	s := b.subjects[i]
	h := s.halves[which]
	if h.generation != b.generation {
		if err := b.warmAgain(ctx, s.command); err != nil {
			return nil, 0, err
		}
	}
	b.runs++
	b.turns[i][which]++
	b.pair = b.turns[i][which]
	result, took, err := h.run(ctx)
	b.pair = 0
	var values []float64
	if err == nil {
		values, err = s.take(which, result)
	}
	if err != nil {
		return nil, 0, s.lose(which, err)
	}
	return sampler.Select(values, cases), took, nil
}

// Refresh implements [sampler.Bench]. The caches belong to the sides, so the
// other commands lose theirs too, and warm up again when they are next run.
func (b *bench) Refresh(ctx context.Context, i int) error {
	b.say(worker.StageConfirm, "%s looks slower: measuring it again with fresh caches", b.subjects[i].id())
	if b.resetAt != b.runs {
		b.resetAt = b.runs
		if err := b.emptyCaches(ctx); err != nil {
			return err
		}
	}
	return b.warmAgain(ctx, b.subjects[i].command)
}

func plural(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}
