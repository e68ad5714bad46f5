package forge

import (
	"math"

	"github.com/org/magpie-action/report"
)

// maxSize stands for an unbounded size, such as that of a rate that fell to zero.
const maxSize = math.MaxFloat32

// sizeOf returns a case's [report.Acceptance.Size].
func sizeOf(c *report.Case) float64 {
	switch {
	case c.Verdict != report.Regression:
		return 0
	case c.Change != nil:
		return extraCost(c, *c.Change)
	case c.Base != nil && c.Head != nil:
		return bounded(math.Abs(*c.Head - *c.Base))
	}
	return maxSize
}

// extraCost turns a change into the share by which the same work costs more.
// Half the rate is twice the time.
func extraCost(c *report.Case, change float64) float64 {
	if c.Better == "higher" {
		change = 1/(1+change) - 1
	}
	return bounded(change)
}

func bounded(size float64) float64 {
	if math.IsNaN(size) {
		return 0
	}
	return min(max(size, 0), maxSize)
}

// covers reports whether a case is about the size that was accepted, or smaller.
//
// Two runs never agree, so it may be larger by a quarter, or by the threshold,
// which the gate takes for no change. If its interval reaches down to that, it
// may be twice as large and the threshold more. A run stops once it has shown a
// regression, so an interval alone would be too wide a bound.
func covers(accepted float64, c *report.Case) bool {
	size := sizeOf(c)
	if c.Change == nil {
		return size <= 1.25*accepted
	}
	near := accepted + max(accepted/4, c.Threshold)
	if size <= near {
		return true
	}
	return c.Interval != nil && size <= 2*accepted+c.Threshold && min(extraCost(c, c.Interval[0]), extraCost(c, c.Interval[1])) <= near
}
