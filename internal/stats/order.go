package stats

import "slices"

// Median returns the median of xs, which it sorts, and 0 when xs is empty.
func Median(xs []float64) float64 {
	slices.Sort(xs)
	return sorted(xs).median()
}

// sorted keeps values in ascending order. Moving a few hundred of them up by
// one costs less than a heap would.
type sorted []float64

func (s *sorted) insert(x float64) {
	i, _ := slices.BinarySearch(*s, x)
	*s = slices.Insert(*s, i, x)
}

func (s sorted) median() float64 {
	n := len(s)
	if n == 0 {
		return 0
	}
	return s[(n-1)/2]/2 + s[n/2]/2
}
