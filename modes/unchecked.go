package modes

import (
	"context"
	"fmt"
	"slices"

	"github.com/org/magpie-action/internal/worker/program"
	"github.com/org/magpie-action/internal/worker/python"
	"github.com/org/magpie-action/report"
)

// This file sums up a command's exams, so that an output that was not compared
// never reads as one that agreed.

// candidates returns the half's testcase and benchmark, of those that it has.
func (h *half) candidates() []*candidate {
	var all []*candidate
	if h != nil && h.check != nil {
		all = append(all, h.check.candidate)
	}
	if h != nil && h.candidate != nil {
		all = append(all, h.candidate)
	}
	return all
}

// anyExam returns the first of the half's exams that passes the test, or nil.
func (h *half) anyExam(test func(*exam) bool) *exam {
	for _, c := range h.candidates() {
		if test(c.exam) {
			return c.exam
		}
	}
	return nil
}

// outputs returns those that the half's programs may write between them.
func (h *half) outputs() []*output {
	if h == nil || h.candidate == nil {
		return nil
	}
	return h.candidate.outputs
}

func (h *half) wrote(o *output) bool {
	return slices.ContainsFunc(h.candidates(), func(c *candidate) bool { return c.exam.wrote[c.which][o.id] })
}

// wrong returns why head's outputs have failed it, or nil.
func (c *command) wrong() *program.Fault {
	if e := c.halves[head].anyExam(func(e *exam) bool { return e.fault != nil }); e != nil {
		return e.fault
	}
	return nil
}

// markAlone checks head's outputs where base has none to hold them to. The error
// is a [*program.Fault] if they fail.
func (c *command) markAlone(ctx context.Context) error {
	h := c.halves[head]
	for _, candidate := range h.candidates() {
		if c.halves[base] == nil && c.kernel.baseSits(candidate.exam) {
			continue // a testcase that another cell compares
		}
		if err := candidate.exam.markAlone(ctx); err != nil {
			return err
		}
	}
	if fault := c.wrong(); fault != nil {
		return fault
	}
	// A broken base may predate the output, and then so may head.
	if c.halves[base] == nil || c.kernel.Borrowed {
		for _, o := range h.outputs() {
			if o.id != runnerOutput && !h.wrote(o) {
				return &program.Fault{Reason: "wrong answer: it wrote no file that matches outputs, " + o.Path}
			}
		}
	}
	return nil
}

func (k *kernel) baseSits(e *exam) bool {
	return slices.ContainsFunc(k.commands, func(c *command) bool {
		return c.halves[head] != nil && c.halves[base].anyExam(func(own *exam) bool { return own == e }) != nil
	})
}

// dropped returns a fault if head has got round an output by having no program
// in the exam that base wrote it for.
func (c *command) dropped() *program.Fault {
	for _, o := range c.halves[base].outputs() {
		if c.halves[base].wrote(o) && !c.halves[head].wrote(o) && !c.compared(o) {
			return &program.Fault{Reason: fmt.Sprintf("wrong answer: head did not write %v, and base did", o)}
		}
	}
	return nil
}

func (c *command) compared(o *output) bool {
	return c.halves[head].anyExam(func(e *exam) bool { return e.compared[o.id] }) != nil
}

// unchecked returns a case if both sides work and yet are not known to agree,
// and warns of a comparison that proves little.
func (r *run) unchecked(c *command, told map[*exam]bool) []report.Case {
	k, h := c.kernel, c.halves[head]
	if !c.ready() {
		if len(h.outputs()) > 0 && h.fault == nil && h.warm != nil {
			r.warn("%s: base gave no outputs to compare with head's", k.info.ID)
		}
		return nil
	}
	bare := func(name string, verdict report.Verdict, reason string) []report.Case {
		return []report.Case{r.bareCase(k, joinName(name, "outputs"), verdict, &program.Fault{Reason: reason})}
	}
	if e := h.anyExam(func(e *exam) bool { return e.doubt != "" }); e != nil && told[e] {
		return nil
	} else if e != nil {
		told[e] = true
		return bare(e.name, report.Inconclusive, e.doubt)
	}
	for _, o := range h.outputs() {
		switch {
		case c.compared(o):
		case o.id == runnerOutput && !h.wrote(o):
			r.warn("%s: its sources ran as scripts, so no outputs were compared: add a bench_target", k.info.ID)
		case o.id == runnerOutput && c.halves[base].wrote(o):
			return bare(c.name, report.Unmeasured, "nothing was compared: "+noResult)
		case h.wrote(o) && c.halves[base].wrote(o):
			return bare(c.name, report.Unmeasured, fmt.Sprintf("%v was not compared: it is empty, or the sides write it from different commands", o))
		case h.wrote(o):
			return bare(c.name, report.Unmeasured, fmt.Sprintf("nothing to compare with: base did not write %v", o))
		default:
			return bare(c.name, report.Unmeasured, fmt.Sprintf("nothing was compared: neither side wrote %v", o))
		}
	}
	if h.anyExam((*exam).ignoresSeed) != nil {
		r.warn("%s: its outputs were the same for every seed, so a stored answer would pass: draw its inputs at random, from %s", k.info.ID, python.SeedVar)
	}
	return nil
}

func (e *exam) ignoresSeed() bool {
	const rounds = 5 // a few bits of output may repeat by chance
	for _, count := range e.digests {
		return len(e.digests) == 1 && count >= rounds
	}
	return false
}
