package modes

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"

	"github.com/org/magpie-action/report"
)

// A contest is the state of a ranking.
type contest struct {
	*run
	variants []*entrant
	ranking  report.Ranking
	places   []report.Place // by variant
	duels    int
}

// rank checks each variant alone, measures the sound ones against the baseline,
// and then the best of them against those that came close.
func (r *run) rank(ctx context.Context, variants []*entrant) (_ *report.Ranking, err error) {
	s := variants[0].view.shelf
	if s.dir, err = os.MkdirTemp(r.sides[head].env["TMPDIR"], "shelf"); err != nil {
		return nil, err
	}
	// The folder is left as if the variants had only been built in turn.
	defer func() { err = errors.Join(err, (&view{s, s.latest}).restore()) }()
	if err := r.buildVariants(ctx, variants, s); err != nil {
		return nil, err
	}
	c := &contest{run: r, variants: variants, ranking: report.Ranking{Baseline: r.task.Analysis.Baseline}}
	for _, e := range variants {
		if err := e.onDevice(ctx, e.check, e.runPlain); err != nil {
			return nil, err
		}
		if !e.failed() && !r.task.Analysis.NoPerf {
			e.Performance = skipped("there was no other variant to measure it against")
		}
		c.places = append(c.places, report.Place{Variant: e.index, Standing: report.StandingUnranked})
	}
	if baseline := c.chooseBaseline(); baseline != nil {
		if err := c.play(ctx, baseline); err != nil {
			return nil, err
		}
	}
	c.order()
	for _, e := range variants {
		// A ranking needs no profiler, so one runs only where the config names it.
		if len(e.entry.Prof) > 0 || e.entry.Performance.Backend != "" {
			if err := e.onDevice(ctx, e.profile); err != nil {
				return nil, err
			}
		}
		if !e.failed() && e.Correctness.State == report.StageSkipped {
			r.warn("%s: nothing checked its answers: give it a testcase_command", e.Kernel)
		}
	}
	return &c.ranking, nil
}

// chooseBaseline returns nil if no variant can stand in for one that failed.
// Only a testcase vouches for a stand-in, whose answers the others are held to.
func (c *contest) chooseBaseline() *entrant {
	asked := c.variants[c.ranking.Baseline]
	if !asked.failed() {
		return asked
	}
	i := slices.IndexFunc(c.variants, func(e *entrant) bool { return !e.failed() && len(e.entry.Testcase) > 0 })
	if i < 0 {
		if len(c.sound()) > 0 {
			c.warn("the baseline, %s, failed, and no other variant has a testcase to show that it is right, so none was ranked", asked.Kernel)
		}
		return nil
	}
	c.warn("the baseline, %s, failed, so %s took its place", asked.Kernel, c.variants[i].Kernel)
	c.ranking.Baseline = i
	return c.variants[i]
}

func (c *contest) sound() []*entrant {
	return slices.DeleteFunc(slices.Clone(c.variants), (*entrant).failed)
}

func (c *contest) play(ctx context.Context, baseline *entrant) error {
	c.places[baseline.index].Standing = report.StandingBaseline
	for _, e := range c.sound() {
		if e == baseline {
			continue
		}
		place, cases, err := c.duel(ctx, baseline, e)
		if err != nil {
			return err
		}
		c.places[e.index], e.cases = place, append(e.cases, cases...)
		if place.Standing != report.StandingFailed && !c.task.Analysis.NoPerf {
			e.Performance, baseline.Performance, c.places[baseline.index].Speedup = succeeded, succeeded, new(1.0)
		}
	}
	if slices.ContainsFunc(c.sound(), func(e *entrant) bool { return c.places[e.index].Standing == report.StandingUnranked }) {
		return nil // it might be the best
	}
	best, err := c.playOff(ctx, baseline)
	if err != nil {
		return err
	}
	unchecked := func(e *entrant) bool { return e.Correctness.State == report.StageSkipped }
	if len(best) == 1 && unchecked(best[0]) && slices.ContainsFunc(c.variants, func(e *entrant) bool { return !unchecked(e) }) {
		c.warn("there is no winner, because %s came first but is not known to be right", best[0].Kernel)
		return nil
	}
	if len(best) == 1 {
		c.ranking.Winner = &best[0].index
		return nil
	}
	for _, e := range best {
		c.ranking.Tied = append(c.ranking.Tied, e.index)
	}
	slices.Sort(c.ranking.Tied)
	return nil
}

// playOff returns the champion, and the variants that it was not shown to beat.
func (c *contest) playOff(ctx context.Context, baseline *entrant) ([]*entrant, error) {
	field := slices.DeleteFunc(c.sound(), func(e *entrant) bool { return c.places[e.index].Standing == report.StandingSlower })
	isFaster := func(e *entrant) bool { return c.places[e.index].Standing == report.StandingFaster }
	if !slices.ContainsFunc(field, isFaster) {
		return field, nil
	}
	rivals := slices.DeleteFunc(field, func(e *entrant) bool { return e == baseline })
	slices.SortStableFunc(rivals, func(a, b *entrant) int { return c.bySpeed(c.places[a.index], c.places[b.index]) })
	first := slices.IndexFunc(rivals, isFaster)
	champion, tied := rivals[first], []*entrant(nil)
	for rivals = slices.Delete(rivals, first, first+1); len(rivals) > 0; {
		rival := rivals[0]
		if rivals = rivals[1:]; c.outclasses(champion, rival) {
			continue
		}
		place, _, err := c.duel(ctx, champion, rival)
		if err != nil {
			return nil, err
		}
		c.ranking.Playoffs = append(c.ranking.Playoffs, place)
		switch place.Standing {
		case report.StandingSlower, report.StandingFailed:
		case report.StandingFaster:
			champion, rivals, tied = rival, append(tied, rivals...), nil
		default:
			tied = append(tied, rival)
		}
	}
	return append(tied, champion), nil
}

// outclasses reports whether the intervals against the baseline put a ahead of b
// by the threshold in every case, so that measuring the two would add nothing.
func (c *contest) outclasses(a, b *entrant) bool {
	type key struct{ name, metric string }
	ahead := map[key][2]float64{}
	for _, x := range a.cases {
		if _, iv := speedOf(x); iv != nil {
			ahead[key{x.Name, x.Metric}] = *iv
		}
	}
	return len(b.cases) > 0 && !slices.ContainsFunc(b.cases, func(x report.Case) bool {
		_, iv := speedOf(x)
		return iv == nil || ahead[key{x.Name, x.Metric}][0] <= iv[1]*(1+x.Threshold)
	})
}

func (c *contest) bySpeed(a, b report.Place) int {
	return cmp.Compare(*cmp.Or(b.Speedup, new(0.0)), *cmp.Or(a.Speedup, new(0.0)))
}

// order lists the best first, then the rest by speed, then those that failed.
func (c *contest) order() {
	k := &c.ranking
	for i, e := range c.variants {
		if c.places[i].Against = k.Baseline; e.failed() {
			c.places[i] = report.Place{Variant: i, Against: k.Baseline, Standing: report.StandingFailed}
		}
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
	k.Places = slices.SortedStableFunc(slices.Values(c.places), func(a, b report.Place) int {
		return cmp.Or(cmp.Compare(tier(a), tier(b)), c.bySpeed(a, b))
	})
}
