package rank

import (
	"gonum.org/v1/gonum/stat"

	"github.com/org/magpie-action/internal/read/harness"
	"github.com/org/magpie-action/report"
)

// speedOf returns how many times as fast as base head is in a case that counts.
func speedOf(c report.Case) (speed *float64, interval *[2]float64) {
	if c.Change == nil || *c.Change <= -1 || c.ReportOnly {
		return nil, nil
	}
	of := func(change float64) float64 {
		if c.Better == string(harness.Higher) {
			return 1 + change
		}
		return 1 / (1 + change)
	}
	if iv := c.Interval; iv != nil && iv[0] > -1 {
		interval = &[2]float64{min(of(iv[0]), of(iv[1])), max(of(iv[0]), of(iv[1]))}
	}
	return new(of(*c.Change)), interval
}

// meanSpeedup returns the geometric mean of the cases' speedups, and of the ends
// of their intervals if each has one.
func meanSpeedup(cases []report.Case) (speedup *float64, interval *[2]float64) {
	var speeds, lows, highs []float64
	for _, c := range cases {
		speed, iv := speedOf(c)
		if speed != nil {
			speeds = append(speeds, *speed)
		}
		if iv != nil {
			lows, highs = append(lows, iv[0]), append(highs, iv[1])
		}
	}
	if len(speeds) == 0 {
		return nil, nil
	}
	if len(lows) == len(speeds) {
		interval = &[2]float64{stat.GeometricMean(lows, nil), stat.GeometricMean(highs, nil)}
	}
	return new(stat.GeometricMean(speeds, nil)), interval
}

// standing sums up the verdicts of the cases that count.
func standing(cases []report.Case) report.Standing {
	seen := map[report.Verdict]bool{}
	for _, c := range cases {
		seen[c.Verdict] = seen[c.Verdict] || !c.ReportOnly
	}
	switch {
	case seen[report.Improvement] && seen[report.Regression]:
		return report.StandingMixed
	case seen[report.Regression]:
		return report.StandingSlower
	case seen[report.Inconclusive], !seen[report.Improvement] && !seen[report.OK]:
		return report.StandingInconclusive
	case seen[report.Improvement]:
		return report.StandingFaster
	}
	return report.StandingTie
}
