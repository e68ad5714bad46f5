package measure

import (
	"cmp"
	"errors"
	"fmt"
	"math"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/org/magpie-action/internal/worker/program"
	"github.com/org/magpie-action/internal/worker/side"
	"github.com/org/magpie-action/report"
)

// This file keeps one failed run from deciding anything. A pair in which either
// side fails is run again whole, so the two always have as many chances to fail,
// and head is blamed only once it is shown to fail more often than base.

// A history counts the runs of one side's program.
type history struct {
	runs, faults int
	last         *program.Fault // the latest fault
	wrong        *program.Fault // the latest that was a wrong answer
}

func (h *history) add(fault *program.Fault) {
	h.runs++
	if fault == nil {
		return
	}
	h.faults++
	h.last = fault
	if fault.Kind == report.FaultWrong {
		h.wrong = fault
	}
}

func (h *history) hasWorked() bool { return h.runs > h.faults }

// patience returns how many failures in a row show the program to be broken. One
// that fails 1 run in 20 has 4 in a row at its start once in 160,000 tries.
func (h *history) patience() int {
	switch {
	case h.last.Hung && h.hasWorked():
		return 3 // each costs a whole timeout
	case h.last.Hung:
		return 2
	case h.hasWorked():
		return 8 // it has many chances to be unlucky
	}
	return 4
}

// A pair is one program of each side, to be run in turn.
type pair struct {
	// histories[side] is nil for a side that takes no part.
	histories [2]*history
	lead      side.Index
	// run returns a [*program.Fault] if the run failed. Any other error ends the pair.
	run func(side.Index) error
	// complete, if set, is called after each attempt, and reports whether the
	// attempts so far have given all that is wanted. Otherwise one attempt must
	// succeed on both sides.
	complete func() bool
}

// maxAttempts ends a pair whose sides keep failing by turns.
const maxAttempts = 40

// errNeverBoth is why such a pair ends.
var errNeverBoth = errors.New("the two sides never worked one after the other")

// runPair runs p until it is complete, or a side is given up. It returns base's
// fault if base keeps failing, and head's if head is to blame or keeps failing too.
func (k *Kernel) runPair(p pair) (faults [2]*program.Fault, err error) {
	var streak [2]int // failures in a row
	for range maxAttempts {
		for _, which := range []side.Index{p.lead, 1 - p.lead} {
			if p.histories[which] == nil {
				continue
			}
			err := p.run(which)
			fault := program.AsFault(err)
			if fault == nil && err != nil {
				return faults, err
			}
			p.histories[which].add(fault)
			if streak[which]++; fault == nil {
				streak[which] = 0
			}
		}
		b, h := p.histories[base], p.histories[head]
		if streak[base] > 0 && streak[base] >= k.shortened(b.patience()) {
			faults[base] = b.last
			p.histories[base] = nil
			b = nil
			p.complete = nil
			streak[base] = 0
		}
		if streak[head] > 0 && k.blamesHead(b, h, streak[head]) {
			faults[head] = h.last
			return faults, nil
		}
		if p.complete != nil && p.complete() || streak == [2]int{} {
			return faults, nil
		}
	}
	return faults, fmt.Errorf("%s is unreliable: %w in %d attempts", k.ID, errNeverBoth, maxAttempts)
}

// shortened returns a number of tries, or fewer once the kernel has failed anyway.
func (k *Kernel) shortened(tries int) int {
	if k.failed {
		return min(tries, 2)
	}
	return tries
}

// wrongStreak is how many wrong answers in a row, beside a base that has never
// failed, need no follow-up.
const wrongStreak = 3

// blamesHead is asked when head has just failed, streak times in a row. b is nil
// if there is no base to hold it to.
func (k *Kernel) blamesHead(b, h *history, streak int) bool {
	isWrong := h.last.Kind == report.FaultWrong
	switch {
	case b == nil:
		return isWrong || streak >= k.shortened(h.patience())
	case b.faults > 0:
	case isWrong && streak >= k.shortened(wrongStreak), (h.last.Hung || k.failed) && streak >= k.shortened(h.patience()):
		return true
	}
	return evidence(b, h) >= k.evidenceNeeded
}

// worseRates lists ways for head to fail more than base: each side's share of
// failed runs, and a weight. The weights add up to 1.
var worseRates = []struct{ base, head, weight float64 }{
	{0, 1, 0.5}, {0.1, 0.9, 0.1}, {0, 0.6, 0.1}, {0, 1.0 / 3, 0.15}, {0.05, 0.4, 0.1}, {0, 0.15, 0.05},
}

// evidence returns how many times as likely the histories are under worseRates as
// under the one rate for both sides that fits them best. If the sides do share a
// rate, it ever reaches W with a chance of at most 1/W (Wasserman, Ramdas and
// Balakrishnan, "Universal inference", 2020).
func evidence(b, h *history) float64 {
	logChance := func(of *history, rate float64) float64 {
		sum := 0.0
		if of.faults > 0 {
			sum += float64(of.faults) * math.Log(rate)
		}
		if of.hasWorked() {
			sum += float64(of.runs-of.faults) * math.Log1p(-rate)
		}
		return sum
	}
	shared := float64(b.faults+h.faults) / float64(b.runs+h.runs)
	alike := logChance(b, shared) + logChance(h, shared)
	total := 0.0
	for _, r := range worseRates {
		total += r.weight * math.Exp(logChance(b, r.base)+logChance(h, r.head)-alike)
	}
	return total
}

const (
	// wrongAloneRuns is how many runs base gets to show that it too gives wrong
	// answers. A test that fails 1 run in 20 does so within them 19 times in 20.
	wrongAloneRuns = 60
	// Head is cleared of crashing at caughtRate once so few crashes would have a
	// chance under clearedBelow. One crash takes 19 runs to clear.
	caughtRate   = 1.0 / 3
	clearedBelow = 0.005
	// maxSuspectRuns bounds the runs that go into either question.
	maxSuspectRuns = 100
)

// wrongAlone reports whether head has given a wrong answer and base has not.
func wrongAlone(b, h *history) bool { return h.wrong != nil && b.wrong == nil }

// suspect reports whether head has failed in a way that more runs may lay on it.
func suspect(b, h *history) bool {
	if wrongAlone(b, h) {
		return b.runs < wrongAloneRuns
	}
	return h.faults > 2*b.faults && distuv.Binomial{N: float64(h.runs), P: caughtRate}.CDF(float64(h.faults)) > clearedBelow
}

// followUp deals with a head that has failed in some runs and is not yet blamed.
// It calls again, which runs one more pair and reports whether the command goes
// on, for as long as head is suspect and the kernel's budget lasts. It returns
// head's fault if that is a wrong answer which base never gave.
func (c *Command) followUp(name string, b, h *history, again func() (bool, error)) (*program.Fault, error) {
	k := c.Kernel
	runs := maxSuspectRuns
	until := k.spent + k.Gate.MaxTime/2
	if k.Budget != nil {
		runs = k.Budget.MaxPairs
		until = k.spent + k.Budget.MaxTime/2
	}
	for suspect(b, h) && h.runs < runs && k.spent < until {
		if goesOn, err := again(); err != nil || !goesOn {
			return nil, err
		}
	}
	if wrongAlone(b, h) {
		return withCounts(h.wrong, b, h), nil
	}
	if b.faults+h.faults == 0 {
		return nil, nil
	}
	why := withCounts(cmp.Or(h.last, b.last), b, h)
	if suspect(b, h) && h.faults > 1 {
		open := k.bareCase(report.JoinName(name, "failures"), report.Inconclusive, "too few runs to tell whether head fails more than base: "+why.Reason)
		open.Log = why.Log
		c.cases = append(c.cases, open)
	} else {
		k.notes = append(k.notes, fmt.Sprintf("%s: runs that failed were repeated: %s", report.JoinName(k.ID, name), why.Reason))
	}
	return nil, nil
}

// withCounts adds to the fault of a program that sometimes works how often each
// side has failed.
func withCounts(fault *program.Fault, b, h *history) *program.Fault {
	if b == nil || h == nil || !h.hasWorked() {
		return fault
	}
	counted := *fault
	counted.Reason += fmt.Sprintf(" (head failed in %d of %d runs, and base in %d of %d)", h.faults, h.runs, b.faults, b.runs)
	return &counted
}
