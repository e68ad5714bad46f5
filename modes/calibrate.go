package modes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/org/magpie-action/internal/sampler"
	"github.com/org/magpie-action/internal/worker"
	"github.com/org/magpie-action/internal/worker/proc"
	"github.com/org/magpie-action/internal/worker/program"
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

// calibrate measures the noise of each kernel that works.
func (b *bench) calibrate(ctx context.Context) ([]report.Calibration, error) {
	var all []report.Calibration
	for _, k := range b.kernels {
		var commands []int
		for i, s := range b.subjects {
			if s.kernel == k && s.ready() {
				commands = append(commands, i)
			}
		}
		if len(commands) == 0 {
			continue
		}
		b.say(worker.StageProbe, "%s", k.info.ID)
		c, err := b.calibrateKernel(ctx, k, commands)
		if err == nil {
			all = append(all, c)
		} else if !errors.Is(err, sampler.ErrAbandon) {
			return nil, err
		}
	}
	return all, nil
}

func (b *bench) calibrateKernel(ctx context.Context, k *kernel, commands []int) (report.Calibration, error) {
	probes := []*probe{{samples: map[*report.Case][][2]float64{}}}
	if k.Head.CPUs != 1 && len(proc.PinnableCPUs()) > 1 {
		probes = append(probes, &probe{cpus: b.pickCPUs(1), samples: map[*report.Case][][2]float64{}})
	}
	coin := rand.New(rand.NewPCG(uint64(b.task.Seed), 0))
	rounds := 0
	// The settings take turns, so that a drift in the machine hits both.
	for start := time.Now(); rounds < minRounds || rounds < probeRounds && time.Since(start) < b.plan.MaxTime; rounds++ {
		b.status(worker.StageProbe, "%s: round %d of %d", k.info.ID, rounds+1, probeRounds)
		for _, p := range probes {
			for _, i := range commands {
				if err := b.probePair(ctx, p, i, sampler.Side(coin.IntN(2))); err != nil {
					return report.Calibration{}, err
				}
			}
		}
	}

	worst, noise := probes[0].noisiest()
	perPair := max(probes[0].took/time.Duration(rounds), 1)
	c := report.Calibration{Kernel: k.info.ID, Noise: noise, Pairs: min(b.plan.MaxPairs, int(b.plan.MaxTime/perPair))}
	if change, ok := sampler.Resolution(probes[0].samples[worst], b.caseCount(), c.Pairs, b.plan.FalseAlarmRate, b.task.Seed); ok {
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

func (b *bench) probePair(ctx context.Context, p *probe, i int, first sampler.Side) error {
	s := b.subjects[i]
	pairs := make([][2]float64, len(s.measured))
	for _, which := range []sampler.Side{first, 1 - first} {
		// A half that runs no program of its own has none to pin.
		prog := cmp.Or(s.halves[which].bench, &program.Program{})
		own := prog.CPUs
		if p.cpus != nil {
			prog.CPUs = p.cpus
		}
		values, took, err := b.Run(ctx, i, which, nil)
		prog.CPUs = own
		if err != nil {
			return err
		}
		p.took += took
		for j, v := range values {
			pairs[j][which] = v
		}
	}
	for j, pair := range pairs {
		p.samples[&s.measured[j]] = append(p.samples[&s.measured[j]], pair)
	}
	return nil
}

func (p *probe) noisiest() (worst *report.Case, noise float64) {
	for c, samples := range p.samples {
		if n := sampler.Noise(samples); worst == nil || n > noise || n == noise && c.ID() < worst.ID() {
			worst, noise = c, n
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

func (b *bench) budgetAdvice(c report.Calibration, worst *report.Case) []string {
	if c.Resolves != nil && *c.Resolves <= worst.Threshold {
		return nil
	}
	key := "gate.max_pairs"
	if c.Pairs < b.plan.MaxPairs {
		key = "gate.max_time"
	}
	return []string{
		fmt.Sprintf("%s is too noisy for its threshold of %.3g%%: raise %s (four times the budget detects about half the change), "+
			"or give it a higher threshold in gate.rules", cmp.Or(worst.Name, "it"), 100*worst.Threshold, key),
		"have the benchmark repeat the kernel and print the median, and stop other work on this machine",
	}
}
