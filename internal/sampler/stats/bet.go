package stats

// These size the bets on a regression. Like the forecast, they affect speed and
// not validity.
const (
	maxStake = 0.85 // the most of its wealth that a bet may lose
	reach    = 1.7  // a difference counts in full from this many spreads
	boldness = 3    // the stake is this many times the aim, over the spread
	caution  = 7    // thresholds added to the spread, shared among the pairs so far
)

// A bet stakes part of the wealth on one difference lying above a shift. It is
// kept so that the interval can settle it again at other shifts.
type bet struct {
	on           float64
	reach, stake float32
}

// wealth is split between a bold gambler and one who stakes half as much. The
// second wins where the change is smaller than the aim.
type wealth [2]float64

func newWealth() wealth { return wealth{0.5, 0.5} }

// settle pays out an amount that is odd and rising in the difference less the
// shift. So the bet is fair at the true shift, and loses at any above it.
func (w *wealth) settle(b bet, shift float64) {
	payout := max(-1, min(1, (b.on-shift)/float64(b.reach)))
	w[0] *= 1 + payout*min(maxStake, float64(b.stake))
	w[1] *= 1 + payout*min(maxStake, float64(b.stake)/2)
}

func (w *wealth) evidence() float64 { return w[0] + w[1] }
