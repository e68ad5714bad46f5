package sampler

import (
	"fmt"
	"time"

	"github.com/org/magpie-action/internal/usage"
	"github.com/org/magpie-action/report"
)

// starvingPace is how many times base's time head must take to be blamed for a
// budget that ran out.
const starvingPace = 2

// A kernel is the commands that share one budget of time.
type kernel struct {
	name     string
	commands []*command
	budget   time.Duration
	spent    [2]time.Duration // by side
}

func groupByKernel(commands []*command, budget time.Duration) []*kernel {
	var kernels []*kernel
	byName := map[string]*kernel{}
	for _, c := range commands {
		k := byName[c.Kernel]
		if k == nil {
			k = &kernel{name: c.Kernel, budget: budget}
			byName[c.Kernel] = k
			kernels = append(kernels, k)
		}
		k.commands = append(k.commands, c)
	}
	return kernels
}

// checkBudget refuses a budget with which some case could never block, even
// without noise and with head as fast as base.
func checkBudget(kernels []*kernel, maxPairs int) error {
	pairs := 0
	var slowest *kernel
	var longest time.Duration
	for _, k := range kernels {
		var takes time.Duration
		for _, c := range k.commands {
			pairs = max(pairs, c.fewest)
			takes += time.Duration(2*c.fewest) * c.Pace[Base]
		}
		if takes > max(k.budget, longest) {
			slowest, longest = k, takes
		}
	}
	switch {
	case maxPairs < pairs:
		return usage.Errorf("gate.max_pairs is %d, too few ever to show a regression: set it to at least %d", maxPairs, pairs)
	case slowest != nil:
		return usage.Errorf("gate.max_time is %v, too short ever to show a regression in kernel %s at base's pace: set it to at least %v",
			slowest.budget, slowest.name, withHeadroom(longest))
	}
	return nil
}

// withHeadroom rounds d up, so that the advice still holds when the next
// warm-up is a little slower.
func withHeadroom(d time.Duration) time.Duration {
	unit := time.Second
	if d > 5*time.Minute {
		unit = time.Minute
	}
	return (d + d/4).Truncate(unit) + unit
}

func (k *kernel) total() time.Duration { return k.spent[Base] + k.spent[Head] }

func (k *kernel) halfSpent() bool { return k.total() >= k.budget/2 }

func (k *kernel) starvedByHead() bool { return k.spent[Head] > starvingPace*k.spent[Base] }

// affords reports whether c may run another pair. A head that is slower, but
// not enough to be blamed, must not pass by using up the time. So a case that
// can block gets the pairs that base's pace would have paid for, and no fewer
// than it takes to block, within an overrun of half the budget.
func (k *kernel) affords(c *command) bool {
	switch overrun := k.total() - k.budget; {
	case overrun < 0:
		return true
	case c.need != required, k.starvedByHead(), overrun >= k.budget/2:
		return false
	}
	return k.spent[Base] < k.budget/2 || c.pairs < c.fewest
}

// shortfall gives the verdict and the reason for a case that is still open when
// its command stops.
func (k *kernel) shortfall(c *command, j *judge, maxPairs int) (report.Verdict, string) {
	switch {
	case c.pairs >= maxPairs:
		return report.Inconclusive, fmt.Sprintf("gate.max_pairs (%d) ran out", maxPairs)
	case j.need() == required && k.starvedByHead():
		return report.Failed, fmt.Sprintf("head is too slow to measure: its runs took %v against base's %v, and used up gate.max_time (%v)",
			k.spent[Head].Round(time.Millisecond), k.spent[Base].Round(time.Millisecond), k.budget)
	}
	return report.Inconclusive, fmt.Sprintf("gate.max_time (%v) ran out", k.budget)
}
