// Package rank orders variants of one kernel by speed, and names a winner only
// if it is shown to beat all the others.
//
// Every variant that works is compared with the baseline, as head is with base.
// The best of them is then compared with those that came close, in playoffs. The
// comparisons themselves are the caller's: this package only asks for them.
package rank

import (
	"cmp"
	"context"
	"slices"

	"github.com/org/magpie-action/internal/worker"
	"github.com/org/magpie-action/internal/worker/analyze"
	"github.com/org/magpie-action/internal/worker/measure"
	"github.com/org/magpie-action/internal/worker/side"
	"github.com/org/magpie-action/report"
)

// A Variant is a kernel that has been built and checked alone. Ranking adds to its record.
type Variant struct {
	*analyze.Record
	HasTestcase bool
	// HasOutputs means that it writes arrays which can be compared with another's.
	HasOutputs bool

	index int
	place report.Place // against the baseline
}

// NewVariant returns the variant for a kernel that has been analyzed.
func NewVariant(k *analyze.Kernel) *Variant {
	hasOutputs := slices.ContainsFunc(k.Plan.Measure.Commands, func(c *measure.Command) bool { return c.Outputs.Listed(side.Head) })
	return &Variant{Record: k.Record, HasTestcase: len(k.Plan.Spec.Head.Testcase) > 0, HasOutputs: hasOutputs}
}

// A Ranker ranks its variants once.
type Ranker struct {
	Variants []*Variant
	// Baseline is the index of the variant that the others are compared with.
	Baseline int
	// NoPerf compares outputs alone, and leaves every variant unranked.
	NoPerf bool
	// AllCases fails a variant that lacks one of the baseline's cases.
	AllCases bool
	Compare  func(context.Context, Match) (Outcome, error)
	Log      *worker.Reporter

	ranking report.Ranking
	matches int // how many have been asked for
}

// Rank compares the variants, and returns their order.
func (r *Ranker) Rank(ctx context.Context) (*report.Ranking, error) {
	for i, v := range r.Variants {
		v.index = i
		v.place = report.Place{Variant: i, Standing: report.StandingUnranked}
		if !v.Failed() && !r.NoPerf {
			v.Performance = analyze.Skipped("there was no other variant to measure it against")
		}
	}
	if baseline := r.chooseBaseline(); baseline != nil {
		if err := r.compareAll(ctx, baseline); err != nil {
			return nil, err
		}
		if err := r.findWinner(ctx, baseline); err != nil {
			return nil, err
		}
	}
	r.order()
	return &r.ranking, nil
}

// chooseBaseline returns nil if the baseline has failed and no variant can stand
// in. Only a testcase vouches for a stand-in, whose outputs the others are compared with.
func (r *Ranker) chooseBaseline() *Variant {
	asked := r.Variants[r.Baseline]
	if !asked.Failed() {
		return asked
	}
	i := slices.IndexFunc(r.Variants, func(v *Variant) bool { return !v.Failed() && v.HasTestcase })
	if i < 0 {
		if len(r.working()) > 0 {
			r.Log.Warn("the baseline, %s, failed, and no other variant has a testcase to show that it is right, so none was ranked", asked.Kernel)
		}
		return nil
	}
	r.Log.Warn("the baseline, %s, failed, so %s took its place", asked.Kernel, r.Variants[i].Kernel)
	r.Baseline = i
	return r.Variants[i]
}

func (r *Ranker) working() []*Variant {
	return slices.DeleteFunc(slices.Clone(r.Variants), func(v *Variant) bool { return v.Failed() })
}

// compareAll gives every variant that works its place against the baseline.
func (r *Ranker) compareAll(ctx context.Context, baseline *Variant) error {
	baseline.place.Standing = report.StandingBaseline
	for _, v := range r.working() {
		if v == baseline {
			continue
		}
		place, cases, err := r.match(ctx, baseline, v)
		if err != nil {
			return err
		}
		v.place = place
		v.Cases = append(v.Cases, cases...)
		if place.Standing != report.StandingFailed && !r.NoPerf {
			v.Performance = analyze.Succeeded
			baseline.Performance = analyze.Succeeded
			baseline.place.Speedup = new(1.0)
		}
	}
	return nil
}

// findWinner names the winner, or the variants that tie for first.
func (r *Ranker) findWinner(ctx context.Context, baseline *Variant) error {
	if slices.ContainsFunc(r.working(), func(v *Variant) bool { return v.place.Standing == report.StandingUnranked }) {
		return nil // that one might be the best
	}
	best, err := r.playOff(ctx, baseline)
	if err != nil {
		return err
	}
	checked := func(v *Variant) bool { return v.Correctness.State != report.StageSkipped }
	switch {
	case len(best) != 1:
		for _, v := range best {
			r.ranking.Tied = append(r.ranking.Tied, v.index)
		}
		slices.Sort(r.ranking.Tied)
	case !checked(best[0]) && slices.ContainsFunc(r.Variants, checked):
		r.Log.Warn("there is no winner, because %s came first but is not known to be right", best[0].Kernel)
	default:
		r.ranking.Winner = &best[0].index
	}
	return nil
}

// playOff returns the fastest variant, and those that it was not shown to beat.
func (r *Ranker) playOff(ctx context.Context, baseline *Variant) ([]*Variant, error) {
	notSlower := slices.DeleteFunc(r.working(), func(v *Variant) bool { return v.place.Standing == report.StandingSlower })
	isFaster := func(v *Variant) bool { return v.place.Standing == report.StandingFaster }
	if !slices.ContainsFunc(notSlower, isFaster) {
		return notSlower, nil
	}
	rivals := slices.DeleteFunc(notSlower, func(v *Variant) bool { return v == baseline })
	slices.SortStableFunc(rivals, func(a, b *Variant) int { return bySpeed(a.place, b.place) })
	first := slices.IndexFunc(rivals, isFaster)
	leader := rivals[first]
	rivals = slices.Delete(rivals, first, first+1)
	var tied []*Variant
	for len(rivals) > 0 {
		rival := rivals[0]
		rivals = rivals[1:]
		if farAhead(leader, rival) {
			continue
		}
		place, _, err := r.match(ctx, leader, rival)
		if err != nil {
			return nil, err
		}
		r.ranking.Playoffs = append(r.ranking.Playoffs, place)
		switch place.Standing {
		case report.StandingSlower, report.StandingFailed:
		case report.StandingFaster:
			// Those that tied with the old leader must meet the new one.
			leader = rival
			rivals = append(tied, rivals...)
			tied = nil
		default:
			tied = append(tied, rival)
		}
	}
	return append(tied, leader), nil
}

// farAhead reports whether the intervals against the baseline put a ahead of b by
// the threshold in every case, so that comparing the two would add nothing.
func farAhead(a, b *Variant) bool {
	type key struct{ name, metric string }
	least := map[key]float64{} // the lower end of a's speedup
	for _, c := range a.Cases {
		if _, interval := speedOf(c); interval != nil {
			least[key{c.Name, c.Metric}] = interval[0]
		}
	}
	return len(b.Cases) > 0 && !slices.ContainsFunc(b.Cases, func(c report.Case) bool {
		_, interval := speedOf(c)
		return interval == nil || least[key{c.Name, c.Metric}] <= interval[1]*(1+c.Threshold)
	})
}

// bySpeed orders the fastest first, and those with no speedup last.
func bySpeed(a, b report.Place) int {
	return cmp.Compare(*cmp.Or(b.Speedup, new(0.0)), *cmp.Or(a.Speedup, new(0.0)))
}

// order lists the best first, then the rest by speed, then those that failed.
func (r *Ranker) order() {
	k := &r.ranking
	k.Baseline = r.Baseline
	for _, v := range r.Variants {
		if v.Failed() {
			v.place = report.Place{Variant: v.index, Standing: report.StandingFailed}
		}
		v.place.Against = k.Baseline
		k.Places = append(k.Places, v.place)
	}
	tier := func(p report.Place) int {
		switch {
		case k.Winner != nil && *k.Winner == p.Variant, slices.Contains(k.Tied, p.Variant):
			return 0
		case p.Standing == report.StandingFailed:
			return 2
		}
		return 1
	}
	slices.SortStableFunc(k.Places, func(a, b report.Place) int {
		return cmp.Or(cmp.Compare(tier(a), tier(b)), bySpeed(a, b))
	})
}
