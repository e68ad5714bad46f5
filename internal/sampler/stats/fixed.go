package stats

import (
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"
)

// DifferenceInterval returns the 95% t interval for the mean of xs[i] − ys[i].
// It takes two or more values of each.
func DifferenceInterval(xs, ys []float64) (lo, hi float64) {
	n := float64(len(xs))
	mean, sd := stat.MeanStdDev(floats.SubTo(make([]float64, len(xs)), xs, ys), nil)
	half := distuv.StudentsT{Sigma: 1, Nu: n - 1}.Quantile(0.975) * stat.StdErr(sd, n)
	return mean - half, mean + half
}

// CapLargest lowers the largest of two or more values to the next largest.
func CapLargest(xs []float64) {
	i := floats.MaxIdx(xs)
	xs[i] = math.Inf(-1)
	xs[i] = floats.Max(xs)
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
