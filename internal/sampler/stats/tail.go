package stats

import "math"

// LeastGap is the smallest gap that a [Tail] takes notice of.
const LeastGap = 3

// cutoffs are the gaps, in margins, from which the gamblers of a [Tail] take a
// run for slow: 15%, 45% and 135% at a threshold of 5%. The lowest finds a mild
// slow path on a quiet machine, and the highest a steep one among strays.
var cutoffs = [...]float64{LeastGap, 9, 27}

// tailStakes are the shares of their wealth that the two gamblers at each cutoff
// bet. The second wins where base has slow runs too.
var tailStakes = [2]float64{0.95, 0.6}

// These say when head leads in slow runs. They trade the pairs that a stray run
// costs against the chance of missing a slow path, and bear on no promise.
const (
	leadPerRun = 1.25 // the margins that slow runs must add to head's mean
	baseWeight = 1.5  // how many of head's slow runs one of base's cancels
	// StrayRuns is the most runs for which one slow run keeps head in the lead.
	StrayRuns = 30
)

// A Tail weighs the pairs in which one run is far slower than the other. A
// median does not see them, and they can make up much of a mean.
type Tail struct {
	runs   int
	levels [len(cutoffs)]struct {
		wealth wealth
		lead   float64 // head's gaps less base's
	}
}

// NewTail returns a Tail that has seen no runs.
func NewTail() Tail {
	var t Tail
	for i := range t.levels {
		t.levels[i].wealth = newWealth()
	}
	return t
}

// Add takes the gap between the runs of the next pair, in margins, positive if
// head's is the slower. Its size must not depend on which of the two is head's.
//
// Each gambler then bets that the slow run is head's. With unchanged code the
// pair's coin alone decides that, so the bet is fair however heavy the noise's
// tail is, and whether or not the sides share a slow path.
func (t *Tail) Add(gap float64) {
	t.Note(gap)
	for i, cutoff := range cutoffs {
		if math.Abs(gap) >= cutoff {
			for n, stake := range tailStakes {
				t.levels[i].wealth[n] *= 1 + math.Copysign(stake, gap)
			}
		}
	}
}

// Note takes the gap of a run of head that had no coin. It counts towards
// [Tail.HeadLeads], and is no evidence.
func (t *Tail) Note(gap float64) {
	t.runs++
	size := min(math.Abs(gap), leadPerRun*StrayRuns)
	if gap < 0 {
		size *= -baseWeight
	}
	for i, cutoff := range cutoffs {
		if math.Abs(gap) >= cutoff {
			t.levels[i].lead += size
		}
	}
}

// Runs is how many runs of head have been added or noted.
func (t *Tail) Runs() int { return t.runs }

// HeadLeads reports whether head's slow runs outweigh base's by enough to put
// its mean well past the margin, should they keep coming as they have.
func (t *Tail) HeadLeads() bool {
	for _, l := range t.levels {
		if l.lead > leadPerRun*float64(t.runs) {
			return true
		}
	}
	return false
}

// Worse is the evidence that the slow runs tend to be head's: the mean wealth
// of the gamblers.
func (t *Tail) Worse() float64 {
	sum := 0.0
	for i := range cutoffs {
		sum += t.levels[i].wealth.evidence()
	}
	return sum / float64(len(cutoffs))
}

// Cutoff is the gap from which slow runs have given the most evidence.
func (t *Tail) Cutoff() float64 {
	best := 0
	for i := range cutoffs {
		if t.levels[i].wealth.evidence() > t.levels[best].wealth.evidence() {
			best = i
		}
	}
	return cutoffs[best]
}
