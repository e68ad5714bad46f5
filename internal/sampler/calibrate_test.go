package sampler

import (
	"math"
	"testing"

	"github.com/org/magpie-action/report"
)

func selfComparison(sd float64) [][2]float64 {
	jitter := noisy(1, sd)
	samples := make([][2]float64, 200)
	for i := range samples {
		samples[i] = [2]float64{jitter(), jitter()}
	}
	return samples
}

func TestNoise(t *testing.T) {
	if got := Noise([][2]float64{{0, 0}, {95, 105}, {-1, -3}}); math.Abs(got-0.1) > 1e-12 {
		t.Errorf("got %v, want 0.1", got)
	}
	if got := Noise(nil); got != 0 {
		t.Errorf("no pairs give %v, want 0", got)
	}
}

func TestResolutionIsDetectedNineTimesInTen(t *testing.T) {
	const sd, pairs, trials = 0.05, 40, 300
	change, ok := Resolution(selfComparison(sd), 1, pairs, 0.01, 1)
	if !ok {
		t.Fatal("resolves nothing")
	}
	found := 0
	for seed := range uint64(trials) {
		plan, jitter := planOf(commandOf(Case{Threshold: change / 2})), noisy(100+seed, sd)
		plan.Seed, plan.MaxPairs = int64(seed), pairs
		bench := &fake{values: func(c call) []float64 { return []float64{jitter() * (1 + change*float64(c.side))} }}
		if mustRun(t, plan, bench)[0][0].Verdict == report.Regression {
			found++
		}
	}
	if rate := float64(found) / trials; rate < 0.75 || rate > 0.98 {
		t.Errorf("a slowdown of %v was found at a rate of %v, want about 0.9", change, rate)
	}
	if wide, _ := Resolution(selfComparison(sd), 200, pairs, 0.01, 1); wide <= change {
		t.Errorf("200 cases resolve %v, and one %v", wide, change)
	}
}

func TestResolutionAtItsLimits(t *testing.T) {
	if change, ok := Resolution(selfComparison(0), 1, 200, 0.01, 1); !ok || change != finestChange {
		t.Errorf("no noise resolves %v, %v", change, ok)
	}
	if _, ok := Resolution(selfComparison(0.01), 1, 5, 0.01, 1); ok {
		t.Error("5 pairs resolve a change")
	}
	if _, ok := Resolution(nil, 1, 200, 0.01, 1); ok {
		t.Error("no samples resolve a change")
	}
}
