// Package stats holds the sequential test behind every verdict.
package stats

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"
)

var stakes = [...]float64{0.15, 0.3, 0.5, 0.75, 0.97}

// A Bet gathers evidence that its observations lean above zero.
type Bet struct {
	wealth [len(stakes)]float64
	sizes  []float64
}

// Add bets on one observation.
func (b *Bet) Add(x float64) {
	b.sizes = insert(b.sizes, math.Abs(x))
	z := 0.0
	if x != 0 {
		z = max(-1, min(1, x/middle(b.sizes)))
	}
	for i, s := range stakes {
		if len(b.sizes) == 1 {
			b.wealth[i] = 1
		}
		b.wealth[i] *= 1 + s*z
	}
}

// Evidence is the wealth so far.
func (b *Bet) Evidence() float64 { return stat.Mean(b.wealth[:], nil) }

// A Test weighs the pairs of one case.
type Test struct {
	worse, better, within Bet
	sorted                []float64
}

// Add takes one pair's difference, and the margin that it is held to.
func (t *Test) Add(d, margin float64, _ bool) {
	t.worse.Add(d)
	t.better.Add(-d)
	t.within.Add(margin - d)
	t.sorted = insert(t.sorted, d)
}

// Worse is the evidence that head is worse.
func (t *Test) Worse() float64 { return t.worse.Evidence() }

// Better is the evidence that head is better.
func (t *Test) Better() float64 { return t.better.Evidence() }

// Within is the evidence that head is not worse by the margin.
func (t *Test) Within() float64 { return t.within.Evidence() }

// Estimate is the median difference.
func (t *Test) Estimate() float64 { return middle(t.sorted) }

// Interval bounds the difference with 95% confidence.
func (t *Test) Interval() (lo, hi float64, ok bool) {
	rejects := func(shift, sign float64) bool {
		var b Bet
		for _, d := range t.sorted {
			b.Add(math.Copysign(1, sign*(d-shift)))
		}
		return b.Evidence() >= 40
	}
	for k := len(t.sorted) / 2; k >= 0 && len(t.sorted) > 0; k-- {
		if rejects(t.sorted[k]-1e-12, 1) {
			return t.sorted[k], t.sorted[len(t.sorted)-1-k], true
		}
	}
	return 0, 0, false
}

// FewestPairs is how many pairs noiseless data takes to reach the evidence.
func FewestPairs(evidence float64) int {
	var b Bet
	for b.Add(1); b.Evidence() < evidence; {
		b.Add(1)
	}
	return len(b.sizes)
}

// Median returns the median of xs, which it sorts.
func Median(xs []float64) float64 {
	slices.Sort(xs)
	return middle(xs)
}

func middle(sorted []float64) float64 {
	n := len(sorted)
	if n == 0 {
		return 0
	}
	return sorted[(n-1)/2]/2 + sorted[n/2]/2
}

func insert(sorted []float64, x float64) []float64 {
	i, _ := slices.BinarySearch(sorted, x)
	return slices.Insert(sorted, i, x)
}
