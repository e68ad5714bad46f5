package measure

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/org/magpie-action/internal/sampler"
	"github.com/org/magpie-action/internal/worker"
	"github.com/org/magpie-action/internal/worker/side"
	"github.com/org/magpie-action/report"
)

const (
	// probeRounds is how many pairs estimate the noise. The median gap of 40
	// is good to about a fifth.
	probeRounds = 40
	// minRounds are run whatever they cost.
	minRounds = 5
)

// A probe holds the pairs that a kernel's cases gave under one setting.
type probe struct {
	cpus    []int // nil leaves the entry's own setting
	samples map[*report.Case][][2]float64
	took    time.Duration
}

// Calibrate measures the noise of each kernel that works, after [Bench.Measure].
// Unless oneCPU is nil, it also tries the runs pinned to that.
func (b *Bench) Calibrate(ctx context.Context, oneCPU []int) ([]report.Calibration, error) {
	var all []report.Calibration
	for _, k := range b.kernels {
		commands := slices.DeleteFunc(slices.Clone(b.commands), func(c *pairedCommand) bool { return c.Kernel != k || !c.Works() })
		if len(commands) == 0 {
			continue
		}
		b.log.Say(worker.StageProbe, "%s", k.ID)
		c, err := b.calibrateKernel(ctx, k, commands, oneCPU)
		if err == nil {
			all = append(all, c)
		} else if !errors.Is(err, sampler.ErrAbandon) {
			return nil, err
		}
	}
	return all, nil
}

func (b *Bench) calibrateKernel(ctx context.Context, k *Kernel, commands []*pairedCommand, oneCPU []int) (report.Calibration, error) {
	probes := []*probe{{samples: map[*report.Case][][2]float64{}}}
	if k.Pinned != 1 && oneCPU != nil {
		probes = append(probes, &probe{cpus: oneCPU, samples: map[*report.Case][][2]float64{}})
	}
	coin := rand.New(rand.NewPCG(uint64(b.Plan.Seed), 0))
	rounds := 0
	// The settings take turns, so that a drift in the machine hits both.
	for start := time.Now(); rounds < minRounds || rounds < probeRounds && time.Since(start) < b.Plan.MaxTime; rounds++ {
		b.log.Status(worker.StageProbe, "%s: round %d of %d", k.ID, rounds+1, probeRounds)
		for _, p := range probes {
			for _, c := range commands {
				if err := b.probePair(ctx, p, c, side.Index(coin.IntN(2))); err != nil {
					return report.Calibration{}, err
				}
			}
		}
	}

	worst, noise := probes[0].noisiest()
	perPair := max(probes[0].took/time.Duration(rounds), 1)
	c := report.Calibration{Kernel: k.ID, Noise: noise, Pairs: min(b.Plan.MaxPairs, int(b.Plan.MaxTime/perPair))}
	if change, ok := sampler.Resolution(probes[0].samples[worst], b.caseCount(), c.Pairs, b.Plan.FalseAlarmRate, b.Plan.Seed); ok {
		c.Resolves = &change
	}
	if len(probes) > 1 {
		_, pinned := probes[1].noisiest()
		c.PinnedNoise = &pinned
		c.Advice = pinningAdvice(noise, pinned, float64(probes[1].took)/float64(probes[0].took))
	}
	c.Advice = append(c.Advice, b.budgetAdvice(c, worst)...)
	return c, nil
}

func (b *Bench) probePair(ctx context.Context, p *probe, c *pairedCommand, first side.Index) error {
	s, err := b.sample(ctx, c, first, nil, p.cpus)
	if err != nil {
		return err
	}
	p.took += s.took[base] + s.took[head]
	for j := range c.measured {
		p.samples[&c.measured[j]] = append(p.samples[&c.measured[j]], [2]float64{s.values[base][j], s.values[head][j]})
	}
	return nil
}

func (p *probe) noisiest() (worst *report.Case, noise float64) {
	for c, samples := range p.samples {
		if n := sampler.Noise(samples); worst == nil || n > noise || n == noise && c.ID() < worst.ID() {
			worst = c
			noise = n
		}
	}
	return worst, noise
}

// pinningAdvice takes the noise without and with cpus: 1, and how many times
// as long the pinned runs took.
func pinningAdvice(noise, pinned, slowdown float64) []string {
	// A smaller gain is within the error of the two estimates.
	const gain = 0.6
	if pinned >= gain*noise {
		return nil
	}
	advice := fmt.Sprintf("set cpus: 1, which cut the noise from %.1f%% to %.1f%%", 100*noise, 100*pinned)
	if slowdown > 1.3 {
		advice += fmt.Sprintf(", but note that runs then took %.1f times as long, as those of a threaded kernel do", slowdown)
	}
	return []string{advice}
}

func (b *Bench) budgetAdvice(c report.Calibration, worst *report.Case) []string {
	if c.Resolves != nil && *c.Resolves <= worst.Threshold {
		return nil
	}
	key := "gate.max_pairs"
	if c.Pairs < b.Plan.MaxPairs {
		key = "gate.max_time"
	}
	return []string{
		fmt.Sprintf("%s is too noisy for its threshold of %.3g%%: raise %s (four times the budget detects about half the change), "+
			"or give it a higher threshold in gate.rules", cmp.Or(worst.Name, "it"), 100*worst.Threshold, key),
		"have the benchmark repeat the kernel and print the median, and stop other work on this machine",
	}
}
