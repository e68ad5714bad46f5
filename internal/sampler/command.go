package sampler

import (
	"slices"

	"github.com/org/magpie-action/internal/sampler/stats"
)

// A need says how much more pairs matter to a case or a command.
type need int

const (
	none     need = iota
	optional      // they cannot change whether the gate blocks
	required
)

// A command is a [Command] being measured.
type command struct {
	Command
	index     int
	judges    []judge // by case
	open      []int   // the indices of the cases that have no verdict yet, ascending
	fewest    int     // the fewest pairs with which each of its cases could block
	pairs     int     // a run of head alone counts as one
	need      need
	abandoned bool

	suspectedAt int  // the pair since which a case has waited for fresh caches, or 0
	gathering   bool // some case that can block is still gathering evidence
}

func newCommands(plan Plan) []*command {
	gating, all := 0, 0
	for _, c := range plan.Commands {
		for _, spec := range c.Cases {
			all++
			if !spec.ReportOnly {
				gating++
			}
		}
	}
	gatingBar := newBar(max(gating, 1), plan.FalseAlarmRate)
	reportBar := newBar(max(all, 1), plan.FalseAlarmRate)
	toConfirm := stats.FewestWorse(stats.LowerEvidence)

	commands := make([]*command, len(plan.Commands))
	for i, spec := range plan.Commands {
		c := &command{Command: spec, index: i, judges: make([]judge, len(spec.Cases))}
		for n, cs := range spec.Cases {
			j := &c.judges[n]
			if cs.ReportOnly {
				*j = newJudge(cs, reportBar, spec.Cached)
			} else {
				*j = newJudge(cs, gatingBar, spec.Cached)
				c.fewest = max(c.fewest, j.fewestPairs(toConfirm))
			}
			c.need = max(c.need, j.need())
			c.open = append(c.open, n)
		}
		commands[i] = c
	}
	return commands
}

// subset returns the open cases as [Bench.Run] takes them: nil stands for all.
func (c *command) subset() []int {
	if len(c.open) == len(c.judges) {
		return nil
	}
	return c.open
}

// add hands each open case its values from one pair, and drops from the open
// cases those that this decides.
func (c *command) add(base, head []float64, headFirst bool) {
	c.update(func(j *judge, i int) { j.add(base[i], head[i], headFirst) })
}

// onlyWatching reports whether the open cases need nothing but runs of head.
func (c *command) onlyWatching() bool {
	return !slices.ContainsFunc(c.open, func(i int) bool { return c.judges[i].stage != watching })
}

// watch is like add, for a run of head alone.
func (c *command) watch(head []float64) {
	c.update(func(j *judge, i int) { j.watch(head[i]) })
}

// update calls give with each open case and its place among them.
func (c *command) update(give func(j *judge, i int)) {
	c.pairs++
	c.need, c.gathering = none, false
	open := c.open[:0]
	for i, index := range c.open {
		j := &c.judges[index]
		give(j, i)
		n := j.need()
		c.need = max(c.need, n)
		if n != none {
			open = append(open, index)
		}
		switch {
		case j.stage == suspected && c.suspectedAt == 0:
			c.suspectedAt = c.pairs
		case j.stage == weighing && n == required:
			c.gathering = true
		}
	}
	c.open = open
}

// refreshDue reports whether to empty the caches before the next pair. That is
// costly, so while the budget is ample a suspect waits for others to join it,
// for at most as many pairs again as it took itself.
func (c *command) refreshDue(maxPairs int, hurried bool) bool {
	if c.suspectedAt == 0 {
		return false
	}
	patience := min(c.suspectedAt, (maxPairs-c.suspectedAt-c.fewest)/4)
	return !c.gathering || hurried || c.pairs-c.suspectedAt >= patience
}

// startRounds lets the suspects be tested anew, from the next pair on.
func (c *command) startRounds() {
	c.suspectedAt = 0
	for i := range c.judges {
		if j := &c.judges[i]; j.stage == suspected {
			j.startRound()
		}
	}
}

// outcomes closes the cases that the budget left open, and returns them all.
func (c *command) outcomes(k *kernel) []Outcome {
	outcomes := make([]Outcome, len(c.judges))
	for i := range c.judges {
		j := &c.judges[i]
		if j.stage != decided {
			j.cutShort(k.shortfall(c, j))
		}
		outcomes[i] = j.result
	}
	return outcomes
}
