package stats

import (
	"math"

	"gonum.org/v1/gonum/stat"
)

// These shape the forecast. They were found by replaying recorded and
// synthetic noise, and they decide only how soon a regression shows: the test
// is valid whatever they are.
const (
	fade        = 0.8  // the weight that a pair keeps with each pair that follows it
	bandwidth   = 0.35 // the difference in level that halves a weight, in typical misses
	leanDoubt   = 1.5  // the weight of "order does not matter"
	lastDoubt   = 0.1  // the same, once order is shown to matter
	spreadDoubt = 0.15 // the weight of "this pair is as noisy as any"
)

const memory = 12 // pairs

// A forecaster predicts the noise in a pair from the recent pairs that ran at
// about the same speed. Real noise comes in spells: for a while the machine is
// calm, or every second process lands on a slower core.
//
// It must never learn which side ran first in the pair that it is asked about.
// The level does not tell, because it is the same for both orders.
type forecaster struct {
	recent [memory]Pair // a ring
	seen   int
	misses Sorted // how far each corrected pair lay from the estimate before it
}

// predict returns the lean, by which the second run will seem worse than the
// first for noise alone, and the spread, by which that will be off on average.
func (f *forecaster) predict(level, estimate float64, orderMatters bool) (lean, spread float64) {
	n := min(f.seen, memory)
	typical := f.misses.Median()
	width := max(bandwidth*typical, tiny)

	// Index 0 holds the prior.
	var valueBuf, weightBuf [memory + 1]float64
	values, weights := valueBuf[:n+1], weightBuf[:n+1]
	weight := 1.0
	for age := 1; age <= n; age++ {
		p := f.recent[(f.seen-age)%memory]
		distance := (level - p.Level) / width
		values[age] = p.order() * (p.Diff - estimate)
		weights[age] = weight / (1 + distance*distance)
		weight *= fade
	}
	weights[0] = leanDoubt
	if orderMatters {
		weights[0] = lastDoubt
	}
	lean = stat.Mean(values, weights)

	for i, v := range values {
		values[i] = math.Abs(v - lean)
	}
	values[0], weights[0] = typical, spreadDoubt
	return lean, max(stat.Mean(values, weights), tiny)
}

func (f *forecaster) learn(p Pair, miss float64) {
	if f.seen > 0 { // the first pair had no estimate to miss
		f.misses.Insert(math.Abs(miss))
	}
	f.recent[f.seen%memory] = p
	f.seen++
}
