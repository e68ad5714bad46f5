package stats

import (
	"math"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"
)

// MeanAbove returns the one-sided p-value of a t-test that the mean of xs lies
// above zero. It is 1 for fewer than two values.
func MeanAbove(xs []float64) float64 {
	if len(xs) < 2 {
		return 1
	}
	mean, sd := stat.MeanStdDev(xs, nil)
	if mean <= 0 {
		return 1
	}
	n := float64(len(xs))
	return distuv.StudentsT{Sigma: 1, Nu: n - 1}.Survival(mean / stat.StdErr(max(sd, mean*tiny), n))
}

// SpreadAbove returns the one-sided p-value of an F-test that xs varies more
// than ys does. It is 1 where either has fewer than two values.
func SpreadAbove(xs, ys []float64) float64 {
	if len(xs) < 2 || len(ys) < 2 {
		return 1
	}
	ratio := stat.Variance(xs, nil) / stat.Variance(ys, nil)
	switch {
	case math.IsNaN(ratio):
		return 1
	case math.IsInf(ratio, 1):
		return 0
	}
	return distuv.F{D1: float64(len(xs) - 1), D2: float64(len(ys) - 1)}.Survival(ratio)
}

// RateInterval returns the Clopper-Pearson interval for a rate seen in hits of
// trials, at a confidence such as 0.99.
func RateInterval(hits, trials int, confidence float64) (lo, hi float64) {
	tail, k, n := (1-confidence)/2, float64(hits), float64(trials)
	lo, hi = 0, 1
	if hits > 0 {
		lo = distuv.Beta{Alpha: k, Beta: n - k + 1}.Quantile(tail)
	}
	if hits < trials {
		hi = distuv.Beta{Alpha: k + 1, Beta: n - k}.Quantile(1 - tail)
	}
	return lo, hi
}
