package replay

import (
	"context"
	"math"
	"math/rand/v2"
	"time"

	"github.com/org/magpie-action/internal/sampler"
)

// A scenario is a machine, and a change to measure on it.
type scenario struct {
	noise noise
	cases int // 0 means 1
	// change draws the factor by which head slows one run of the first case.
	// Nil leaves the code unchanged.
	change func(rng *rand.Rand) float64
	// cacheOffset is the standard deviation of a factor that each side's cache
	// puts on each case, until it is refreshed.
	cacheOffset float64
	// tick is the resolution of the timer, and 0 for a perfect one.
	tick float64
}

func slower(by float64) func(*rand.Rand) float64 {
	return func(*rand.Rand) float64 { return 1 + by }
}

// sometimes slows a share of the runs by one amount, and the rest by another.
func sometimes(share, by, otherwise float64) func(*rand.Rand) float64 {
	return func(rng *rand.Rand) float64 {
		if rng.Float64() < share {
			return 1 + by
		}
		return 1 + otherwise
	}
}

// A machine plays one trial of a scenario. Every rule gets one with the same
// seed, and so meets the same noise.
type machine struct {
	scenario
	seed    int64
	rng     *rand.Rand // for all but the noise
	stream  func([]float64)
	values  []float64
	offsets [2][]float64
	runs    int
}

var _ sampler.Bench = (*machine)(nil)

// The streams of a trial's seed.
const (
	noiseStream = iota + 1
	changeStream
	coinStream
)

func newMachine(s scenario, seed int64) *machine {
	s.cases = max(s.cases, 1)
	m := &machine{
		scenario: s,
		seed:     seed,
		rng:      newRand(seed, changeStream),
		stream:   s.noise(newRand(seed, noiseStream)),
		values:   make([]float64, s.cases),
	}
	m.drawCaches()
	return m
}

func newRand(seed int64, stream uint64) *rand.Rand {
	return rand.New(rand.NewPCG(uint64(seed), stream))
}

func (m *machine) drawCaches() {
	for side := range m.offsets {
		m.offsets[side] = make([]float64, m.cases)
		for i := range m.cases {
			m.offsets[side][i] = jitter(m.cacheOffset, m.rng)
		}
	}
}

// measure runs one process. Its values are valid until the next call.
func (m *machine) measure(side sampler.Side) []float64 {
	m.runs++
	m.stream(m.values)
	if side == sampler.Head && m.change != nil {
		m.values[0] *= m.change(m.rng)
	}
	for i, offset := range m.offsets[side] {
		m.values[i] *= offset
		if m.tick > 0 {
			m.values[i] = math.Round(m.values[i]/m.tick) * m.tick
		}
	}
	return m.values
}

// Run takes no time, so that pairs are the only budget. It draws noise for
// every case, so that each meets the same noise under every rule.
func (m *machine) Run(_ context.Context, _ int, side sampler.Side, cases []int) ([]float64, time.Duration, error) {
	return sampler.Select(m.measure(side), cases), 0, nil
}

// Refresh counts a run of each side for warming up again.
func (m *machine) Refresh(context.Context, int) error {
	m.drawCaches()
	m.runs += 2
	return nil
}
