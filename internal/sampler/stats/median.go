package stats

import "slices"

// Median returns the median of xs, which it sorts, and 0 when xs is empty.
func Median(xs []float64) float64 {
	slices.Sort(xs)
	return Sorted(xs).Median()
}

// Sorted keeps values in ascending order. Moving a few hundred of them up by
// one costs less than a heap would.
type Sorted []float64

// Insert adds x in its place.
func (s *Sorted) Insert(x float64) {
	i, _ := slices.BinarySearch(*s, x)
	*s = slices.Insert(*s, i, x)
}

// Median returns the median, and 0 when there are no values.
func (s Sorted) Median() float64 {
	n := len(s)
	if n == 0 {
		return 0
	}
	return s[(n-1)/2]/2 + s[n/2]/2
}
