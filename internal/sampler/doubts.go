package sampler

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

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
	if 2*levels > len(values) || step <= max(c.Threshold*typical, c.MinDelta)/2*(1+sameValue) {
		return ""
	}
	return fmt.Sprintf("values near %.3g move only in steps of %.3g, too coarse to show a change of %s: use a finer timer, or do more work in a run",
		typical, step, percent(c.Threshold))
}

func distinct(a, b float64) bool { return math.Abs(a-b) > sameValue*math.Abs(a) }

// warnings lists what the verdict leaves unsaid.
func (j *judge) warnings(samples [][2]float64) []string {
	var warnings []string
	if j.Exact && j.varies {
		warnings = append(warnings, "this metric should be exact but varied between runs, so it was judged as a noisy one")
	}
	verdict := j.result.Verdict
	if j.rounds > 0 && (verdict == report.OK || verdict == report.Improvement) {
		warnings = append(warnings, "head looked worse until both sides had fresh caches: autotuning or code layout moves this case by more than the threshold")
	}
	if j.test.OrderMatters() && math.Abs(j.worsening(j.result.Base, j.result.Head)-j.test.Estimate()) > j.threshold()/2 {
		return append(warnings, "a run's speed depends on its place in the pair, which skews the two medians but not the change: try cpus: 1")
	}
	if j.test.Estimate() < j.margin(j.result.Base, j.result.Head) {
		if w := j.tailWarning(samples); w != "" {
			warnings = append(warnings, w)
		}
	}
	return warnings
}

// The p-values below which a longer tail is pointed out. The F-test assumes
// normal noise, and real noise has heavier tails, so it is held to far more.
const (
	meanLevel   = 0.01
	spreadLevel = 1e-4
)

// tailWarning points out a head whose mean or spread has grown past the
// threshold. The pair with head's worst run is left out, since one stray run is
// the machine's doing as often as the code's.
func (c Case) tailWarning(samples [][2]float64) string {
	if len(samples) < 3 {
		return ""
	}
	worst := slices.MaxFunc(samples, func(a, b [2]float64) int { return cmp.Compare(c.sign()*a[Head], c.sign()*b[Head]) })
	at := slices.Index(samples, worst)
	samples = slices.Concat(samples[:at], samples[at+1:])

	base, head := column(samples, Base), column(samples, Head)
	baseMean, baseSD := stat.MeanStdDev(base, nil)
	headMean, headSD := stat.MeanStdDev(head, nil)
	least := max(c.Threshold*math.Abs(baseMean), c.MinDelta)
	grew := c.sign() * (headMean - baseMean)
	if grew <= least && headSD-baseSD <= least {
		return ""
	}
	diffs := make([]float64, len(samples))
	for i := range diffs {
		diffs[i] = c.sign() * (head[i] - base[i])
	}
	wider := stats.SpreadAbove(head, base) < spreadLevel
	switch {
	case grew > least && (wider || stats.MeanAbove(diffs) < meanLevel):
		return fmt.Sprintf("the median holds, but head's mean is worse: %.3g against base's %.3g", headMean, baseMean)
	case headSD-baseSD > least && wider:
		return fmt.Sprintf("the median holds, but head's spread is wider: a standard deviation of %.3g against base's %.3g", headSD, baseSD)
	}
	return ""
}
