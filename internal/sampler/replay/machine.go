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
	// change slows head's runs of the first case. Nil leaves the code unchanged.
	change change
	// baseChange is the same for base.
	baseChange change
	// cacheOffset is the standard deviation of a factor that each side's cache
	// puts on each case, until it is refreshed.
	cacheOffset float64
	// tick is the resolution of the timer, and 0 for a perfect one.
	tick float64
}

// A change draws the factor by which a side's run number n is slowed.
type change func(n int, rng *rand.Rand) float64

func slower(by float64) change {
	return func(int, *rand.Rand) float64 { return 1 + by }
}

// sometimes slows a share of the runs by one amount, and the rest by another.
func sometimes(share, by, otherwise float64) change {
	return func(_ int, rng *rand.Rand) float64 {
		if rng.Float64() < share {
			return 1 + by
		}
		return 1 + otherwise
	}
}

// every slows one run in each period, always the same one.
func every(period int, by float64) change {
	return func(n int, _ *rand.Rand) float64 {
		if n%period == 0 {
			return 1 + by
		}
		return 1
	}
}

// once slows one of a side's first runs, and no other.
func once(by float64) change { return every(math.MaxInt, by) }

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
	counts  [2]int // by side, the number of its next run
}

var _ sampler.Bench = (*machine)(nil)

// The streams of a trial's seed.
const (
	noiseStream = iota + 1
	changeStream
	coinStream
	countStream
)

// A side's run number 0 is one of its first startSpan runs: those of a quiet
// case's pairs.
const startSpan = 7

func newMachine(s scenario, seed int64) *machine {
	s.cases = max(s.cases, 1)
	m := &machine{
		scenario: s,
		seed:     seed,
		rng:      newRand(seed, changeStream),
		stream:   s.noise(newRand(seed, noiseStream)),
		values:   make([]float64, s.cases),
	}
	starts := newRand(seed, countStream)
	m.counts = [2]int{-starts.IntN(startSpan), -starts.IntN(startSpan)}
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
	if slow := [2]change{m.baseChange, m.change}[side]; slow != nil {
		m.values[0] *= slow(m.counts[side], m.rng)
	}
	m.counts[side]++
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

// RunAlone implements [sampler.Bench].
func (m *machine) RunAlone(ctx context.Context, command int, cases []int) ([]float64, time.Duration, error) {
	return m.Run(ctx, command, sampler.Head, cases)
}

// Refresh counts a run of each side for warming up again.
func (m *machine) Refresh(context.Context, int) error {
	m.drawCaches()
	m.runs += 2
	return nil
}
