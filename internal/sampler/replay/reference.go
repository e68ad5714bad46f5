package replay

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/org/magpie-action/internal/sampler"
	"github.com/org/magpie-action/internal/sampler/stats"
	"github.com/org/magpie-action/report"
)

// reference is the plain sequential rule that the sampler has to beat. It bets
// fixed stakes on each log ratio, clipped at the median size so far, for both a
// regression and ok. It forecasts nothing, and knows nothing of caches.
func reference(m *machine) (trial, error) {
	cases := make([]plainCase, m.cases)
	var pair [2][]float64
	order, open := inPairs(m), m.cases
	for ; open > 0 && len(order) > 0; order = order[2:] {
		for _, side := range order[:2] {
			pair[side] = append(pair[side][:0], m.measure(side)...)
		}
		for i := range cases {
			if c := &cases[i]; c.verdict == "" {
				c.add(math.Log(pair[sampler.Head][i]/pair[sampler.Base][i]), float64(m.cases)/falseAlarmRate)
				if c.verdict != "" {
					open--
				}
			}
		}
	}
	return trial{
		blocked: slices.ContainsFunc(cases, func(c plainCase) bool { return c.verdict == report.Regression }),
		verdict: cmp.Or(cases[0].verdict, report.Inconclusive),
		pairs:   len(cases[0].diffs),
	}, nil
}

type plainCase struct {
	diffs         stats.Sorted
	worse, within plainBet
	verdict       report.Verdict // empty while it is open
}

func (c *plainCase) add(diff, bar float64) {
	margin := math.Log1p(threshold)
	c.diffs.Insert(diff)
	switch worse, within := c.worse.add(diff), c.within.add(margin-diff); {
	case worse >= bar && c.diffs.Median() >= margin:
		c.verdict = report.Regression
	case within >= 20:
		c.verdict = report.OK
	}
}

var plainStakes = [...]float64{0.15, 0.3, 0.5, 0.75, 0.97}

type plainBet struct {
	sizes  stats.Sorted
	wealth [len(plainStakes)]float64
}

// add bets on x lying above zero, and returns the evidence so far.
func (b *plainBet) add(x float64) float64 {
	b.sizes.Insert(math.Abs(x))
	payout := 0.0
	if x != 0 {
		payout = max(-1, min(1, x/b.sizes.Median()))
	}
	for i, stake := range plainStakes {
		if len(b.sizes) == 1 {
			b.wealth[i] = 1
		}
		b.wealth[i] *= 1 + stake*payout
	}
	return stat.Mean(b.wealth[:], nil)
}
