package report

import (
	"encoding/base64"
	"math"
	"slices"
	"strconv"
)

// htmlSamples holds a case's pairs to the precision that a chart can show.
type htmlSamples struct {
	// Codes has a byte for each value, base then head, in base64. From
	// firstLevel to lastLevel they run evenly from Low to High, which are in
	// Unit. The codes to either side stand for values off the chart.
	Codes, Low, High, Unit string
}

const firstLevel, lastLevel = 1, 254

func packSamples(c *Case) *htmlSamples {
	pairs := slices.DeleteFunc(slices.Clone(c.Samples), func(p [2]float64) bool { return !isFinite(p[0]) || !isFinite(p[1]) })
	if len(pairs) == 0 || c.Exact {
		return nil
	}
	low, high := chartRange(pairs)
	s := scaleFor(smallestSize(c, high), c.Unit)
	if span := (high - low) / s.factor; !isFinite(span) || span == 0 {
		return nil
	}
	codes := make([]byte, 0, 2*len(pairs))
	for _, pair := range pairs {
		for _, v := range pair {
			switch {
			case v < low:
				codes = append(codes, firstLevel-1)
			case v > high:
				codes = append(codes, lastLevel+1)
			default:
				codes = append(codes, byte(firstLevel+math.Round((v-low)/(high-low)*(lastLevel-firstLevel))))
			}
		}
	}
	show := func(v float64) string { return strconv.FormatFloat(v/s.factor, 'g', 12, 64) }
	return &htmlSamples{base64.RawURLEncoding.EncodeToString(codes), show(low), show(high), shortWord(s.unit)}
}

// smallestSize returns the size that picks the unit of the case's row.
func smallestSize(c *Case, otherwise float64) float64 {
	var sizes []float64
	for _, v := range []*float64{finite(c.Base), finite(c.Head)} {
		if v != nil && *v != 0 {
			sizes = append(sizes, math.Abs(*v))
		}
	}
	if len(sizes) == 0 {
		return math.Abs(otherwise)
	}
	return slices.Min(sizes)
}

// chartRange spans the values, less those so far out that they would flatten
// the rest: beyond both sides' middle 80% by four times its span, and by a
// quarter of its size.
func chartRange(pairs [][2]float64) (low, high float64) {
	low, high = math.Inf(1), math.Inf(-1)
	coreLow, coreHigh := low, high
	values, last := make([]float64, len(pairs)), len(pairs)-1
	tail := min(max(len(pairs)/10, 1), last/2)
	for side := range 2 {
		for i, pair := range pairs {
			values[i] = pair[side]
		}
		slices.Sort(values)
		low, high = min(low, values[0]), max(high, values[last])
		coreLow, coreHigh = min(coreLow, values[tail]), max(coreHigh, values[last-tail])
	}
	if reach := max(4*(coreHigh-coreLow), math.Abs(coreHigh)/4); reach > 0 {
		low, high = max(low, coreLow-reach), min(high, coreHigh+reach)
	}
	if low == high {
		pad := math.Abs(low) / 100
		if pad == 0 {
			pad = 1
		}
		return low - pad, high + pad
	}
	return low, high
}
