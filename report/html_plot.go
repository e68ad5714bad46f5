package report

import (
	"encoding/base64"
	"math"
	"slices"
	"strconv"
)

// A forestAxis runs from minus to plus this change. All rows share it.
type forestAxis float64

// forestAxisFor fits the changes and intervals, but only so far that the widest
// threshold stays apart from zero. What lies beyond gets an arrow.
func forestAxisFor(rows []row) forestAxis {
	threshold, largest := 0.0, 0.0
	for _, w := range rows {
		if finite(w.Change) == nil {
			continue
		}
		largest = max(largest, math.Abs(*w.Change))
		if iv := w.Interval; iv != nil && isFinite(iv[0]) && isFinite(iv[1]) {
			largest = max(largest, -iv[0], iv[1])
		}
		if isFinite(w.Threshold) {
			threshold = max(threshold, w.Threshold)
		}
	}
	if threshold > 0 {
		largest = min(max(largest, 1.5*threshold), 10*threshold)
	}
	largest = min(max(largest, 0.001), 1)
	decade := math.Pow(10, math.Floor(math.Log10(largest)))
	for _, round := range []float64{1, 2, 3, 4, 5, 6, 8} {
		if round*decade >= largest*0.999 {
			return forestAxis(round * decade)
		}
	}
	return forestAxis(10 * decade)
}

// forestMargin is the room for an arrow at either end, in percent of the plot.
const forestMargin = 4

// at returns where a change lies, in percent of the plot's width.
func (a forestAxis) at(change float64) float64 {
	return math.Round(10*(50+(50-forestMargin)*min(max(change/float64(a), -1), 1))) / 10
}

type htmlTick struct {
	At    float64
	Label string
}

func (a forestAxis) ticks() []htmlTick {
	end := float64(a)
	return []htmlTick{{a.at(-end), "-" + percent(end)}, {50, "0"}, {a.at(end), "+" + percent(end)}}
}

// An htmlForest is a row of the forest plot, in percent of its width.
type htmlForest struct {
	// The zone holds the changes that are worse by the threshold or more.
	ZoneAt, ZoneWidth float64
	Change, Low, High float64
	// Before and After say that the change or its interval leaves the axis,
	// and Off that the change itself does.
	Before, After, Off bool
}

func (a forestAxis) plot(w row) *htmlForest {
	if finite(w.Change) == nil {
		return nil
	}
	change, end := *w.Change, float64(a)
	low, high := change, change
	if iv := w.Interval; iv != nil && isFinite(iv[0]) && isFinite(iv[1]) {
		low, high = iv[0], iv[1]
	}
	f := &htmlForest{
		Change: a.at(change), Low: a.at(low), High: a.at(high),
		Before: min(low, change) < -end, After: max(high, change) > end, Off: math.Abs(change) > end,
	}
	// A rate is worse by the same factor as a time: see [Case.harm].
	switch lower := 1/(1+w.Threshold) - 1; {
	case w.Better == "higher" && -end <= lower && lower <= 0:
		f.ZoneWidth = a.at(lower)
	case w.Better != "higher" && 0 <= w.Threshold && w.Threshold <= end:
		f.ZoneAt, f.ZoneWidth = a.at(w.Threshold), a.at(-w.Threshold)
	}
	return f
}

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
	if len(pairs) == 0 {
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
