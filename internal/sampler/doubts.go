package sampler

import (
	"fmt"
	"math"
	"slices"

	"github.com/org/magpie-action/internal/sampler/stats"
	"github.com/org/magpie-action/report"
)

// sameValue is the relative gap below which two values differ only by
// rounding, as the differences of timestamps do.
const sameValue = 1e-6

// coarseness says why the samples could hide a regression between two ticks of
// their timer, and is empty if they could not. The signs of a timer's ticks are
// that values move, and yet keep repeating. Those that never move tell nothing.
func (c Case) coarseness(samples [][2]float64) string {
	moves := func(pair [2]float64) bool {
		return distinct(pair[Base], samples[0][Base]) || distinct(pair[Head], samples[0][Head])
	}
	if c.Exact || !slices.ContainsFunc(samples, moves) {
		return ""
	}
	values := append(column(samples, Base), column(samples, Head)...)
	typical := math.Abs(stats.Median(values))
	step, levels := math.Inf(1), 1
	for i := 1; i < len(values); i++ {
		if distinct(values[i-1], values[i]) {
			step, levels = min(step, values[i]-values[i-1]), levels+1
		}
	}
	// No value but zero is less than one tick, so a longer step is a slow run.
	belowStep := func(v float64) bool { return v != 0 && math.Abs(v)*(1+sameValue) < step }
	if 2*levels > len(values) || slices.ContainsFunc(values, belowStep) || step <= max(c.Threshold*typical, c.MinDelta)/2*(1+sameValue) {
		return ""
	}
	return fmt.Sprintf("values near %.3g move only in steps of %.3g, too coarse to show a change of %s: use a finer timer, or do more work in a run",
		typical, step, percent(c.Threshold))
}

func distinct(a, b float64) bool { return math.Abs(a-b) > sameValue*math.Abs(a) }

// warnings lists what the verdict leaves unsaid.
func (j *judge) warnings() []string {
	var warnings []string
	if j.Exact && j.varies {
		warnings = append(warnings, "this metric should be exact but varied between runs, so it was judged as a noisy one")
	}
	verdict := j.result.Verdict
	if j.rounds > 0 && (verdict == report.OK || verdict == report.Improvement) {
		warnings = append(warnings, "head looked worse until both sides had fresh caches or builds: autotuning or code layout moves this case by more than the threshold")
	}
	if j.test.OrderMatters() && math.Abs(j.worsening(j.result.Base, j.result.Head)-j.test.Estimate()) > j.threshold()/2 {
		warnings = append(warnings, "a run's speed depends on its place in the pair, which skews the two medians but not the change: try cpus: 1")
	}
	return warnings
}
