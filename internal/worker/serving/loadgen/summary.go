package loadgen

import (
	"math"
	"math/bits"
	"time"

	"github.com/org/magpie-action/internal/read/inferencex"
)

// precision is the leading bits that a histogram keeps of a time. The middle of
// a bucket is then within 2⁻¹², or 0.025%, of all that it holds.
const precision = 12

// A histogram sums up any number of times in bounded memory. Its mean and
// deviation are exact.
type histogram struct {
	// counts holds a row for each power of two that has been seen.
	counts [64 - precision]*[1 << precision]uint64
	n      uint64
	// Sums are of distances from the first time, so that a small spread around
	// a large mean is not lost to rounding.
	first        time.Duration
	sum, squares float64
}

func (h *histogram) add(t time.Duration) {
	if h.n++; h.n == 1 {
		h.first = t
	}
	distance := float64(t - h.first)
	h.sum += distance
	h.squares += distance * distance

	shift := max(0, bits.Len64(uint64(t))-precision)
	if h.counts[shift] == nil {
		h.counts[shift] = new([1 << precision]uint64)
	}
	h.counts[shift][t>>shift]++
}

// at returns the time of the given rank, from 0, in nanoseconds.
func (h *histogram) at(rank uint64) float64 {
	for shift, row := range h.counts {
		if row == nil {
			continue
		}
		for lead, count := range row {
			if rank < count {
				return float64(lead<<shift + 1<<shift/2)
			}
			rank -= count
		}
	}
	panic("loadgen: rank out of range")
}

// quantile interpolates between ranks, as numpy.percentile does.
func (h *histogram) quantile(q float64) float64 {
	whole, part := math.Modf(q * float64(h.n-1))
	below, above := h.at(uint64(whole)), h.at(min(uint64(whole)+1, h.n-1))
	return below + part*(above-below)
}

// latency returns nil for no times.
func (h *histogram) latency() *inferencex.Latency {
	if h.n == 0 {
		return nil
	}
	const ms = float64(time.Millisecond)
	offset := h.sum / float64(h.n)
	return &inferencex.Latency{
		Mean:   (float64(h.first) + offset) / ms,
		Median: h.quantile(0.5) / ms,
		Std:    math.Sqrt(max(0, h.squares/float64(h.n)-offset*offset)) / ms,
		P99:    h.quantile(0.99) / ms,
	}
}

// An answer is what was measured of one completed request.
type answer struct {
	input, output int             // tokens, by the server's count
	first, last   time.Duration   // from sending to the first and last chunks that had a choice
	gaps          []time.Duration // between those chunks
}

// A summary gathers the answers of a run.
type summary struct {
	completed, input, output int
	ttft, tpot, itl, e2el    histogram
}

func (s *summary) add(a answer) {
	s.completed++
	s.input += a.input
	s.output += a.output
	s.ttft.add(a.first)
	s.e2el.add(a.last)
	if a.output > 1 {
		s.tpot.add((a.last - a.first) / time.Duration(a.output-1))
	}
	for _, gap := range a.gaps {
		s.itl.add(gap)
	}
}

// fill puts the figures of a run that took the given time in r.
func (s *summary) fill(r *inferencex.Result, took time.Duration) {
	r.Duration = took.Seconds()
	r.Completed, r.Failed = s.completed, r.Prompts-s.completed
	r.TotalInputTokens, r.TotalOutputTokens = s.input, s.output
	r.RequestThroughput = float64(s.completed) / r.Duration
	r.OutputThroughput = float64(s.output) / r.Duration
	r.TotalTokenThroughput = float64(s.input+s.output) / r.Duration
	r.TTFT, r.TPOT, r.ITL, r.E2EL = s.ttft.latency(), s.tpot.latency(), s.itl.latency(), s.e2el.latency()
}
