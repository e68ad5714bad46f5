package measure

import (
	"cmp"

	"github.com/org/magpie-action/internal/read/harness"
	"github.com/org/magpie-action/internal/worker"
	"github.com/org/magpie-action/internal/worker/outputs"
	"github.com/org/magpie-action/internal/worker/program"
	"github.com/org/magpie-action/report"
)

// A metricKey matches a measurement across sides and runs.
type metricKey struct{ name, metric, unit string }

func keyOf(m harness.Measurement) metricKey { return metricKey{m.Name, m.Metric, m.Unit} }

func byKey(r *harness.Result) map[metricKey]harness.Measurement {
	index := make(map[metricKey]harness.Measurement, len(r.Measurements))
	for _, m := range r.Measurements {
		index[keyOf(m)] = m
	}
	return index
}

// reasons returns the reason of each row, by its name.
func reasons(rows []harness.Row) map[string]string {
	byName := make(map[string]string, len(rows))
	for _, row := range rows {
		byName[row.Name] = row.Reason
	}
	return byName
}

// match gives their verdicts to the cases that one side's first run lacks. It
// returns the rest, as base reported them, to be measured.
func (c *Command) match() (shared []harness.Measurement) {
	k := c.Kernel
	h := c.Sides[head].First.Result
	b, baseFault := &harness.Result{}, k.Fault[base]
	if s := c.Sides[base]; s != nil && s.First.Result != nil {
		b, baseFault = s.First.Result, nil
	} else if s != nil {
		baseFault = cmp.Or(s.fault, baseFault)
	}
	for _, row := range h.Failed {
		c.cases = append(c.cases, k.FailedCase(report.JoinName(c.Name, row.Name), program.NoNumber(row.Reason)))
	}
	h.UseNamesOf(b)
	h.UseUnitsOf(b)
	inBase, inHead := byKey(b), byKey(h)
	baseFailed, headFailed := reasons(b.Failed), reasons(h.Failed)
	headSkipped := reasons(h.Skipped)

	// Which metrics gate is policy, so base's reading of its output decides.
	for _, m := range b.Measurements {
		_, failed := headFailed[m.Name]
		if _, ok := inHead[keyOf(m)]; ok && m.Gates {
			shared = append(shared, m)
		} else if m.Gates && !failed {
			removed := k.newCase(c.Name, m)
			removed.Verdict = report.Removed
			removed.Base = &m.Value
			if reason, ok := headSkipped[m.Name]; ok {
				removed.Reason = "head skipped it: " + reason
			}
			c.cases = append(c.cases, removed)
		}
	}
	for _, m := range h.Measurements {
		if _, ok := inBase[keyOf(m)]; ok || !m.Gates {
			continue
		}
		why := baseFault
		if reason, ok := baseFailed[m.Name]; ok {
			why = program.NoNumber(reason)
		}
		added := k.AddedCase(c.Name, m)
		if why != nil && !k.Borrowed {
			added.Verdict = report.Unmeasured
			added.Fault = why.Kind
			added.Reason = "base is broken: " + why.Reason
			if len(c.cases) == 0 {
				added.Log = why.Log
			}
		}
		c.cases = append(c.cases, added)
	}
	return shared
}

// Cases returns all of the kernel's cases, once its runs are over. It warns of
// outputs whose comparison proves little.
func (k *Kernel) Cases(log *worker.Reporter) []report.Case {
	if k.Removed {
		return []report.Case{k.bareCase("", report.Removed, "head's config no longer has this kernel")}
	}
	var cases []report.Case
	// Commands that share a testcase share its faults and gaps, which are listed once.
	listedFaults := map[*program.Fault]bool{}
	listedGaps := map[outputs.Gap]bool{}
	for _, c := range k.Commands {
		cases = append(cases, c.cases...)
		switch h := c.Sides[head]; {
		case h == nil:
			cases = append(cases, k.bareCase(c.Name, report.Removed, "head's matrix no longer has it"))
		case h.fault != nil && !listedFaults[h.fault]:
			listedFaults[h.fault] = true
			cases = append(cases, k.FailedCase(c.nameOfFault(), h.fault))
		case c.Works():
			gap, warning := c.Outputs.Gap(c.Name)
			if warning != "" {
				log.Warn("%s: %s", k.ID, warning)
			}
			if gap != nil && !listedGaps[*gap] {
				listedGaps[*gap] = true
				cases = append(cases, k.bareCase(report.JoinName(gap.Name, "outputs"), gap.Verdict, gap.Reason))
			}
		case h.works() && c.Outputs.Listed(head):
			log.Warn("%s: base gave no outputs to compare with head's", k.ID)
		}
	}
	if fault := k.Fault[head]; fault != nil && !listedFaults[fault] {
		cases = append(cases, k.FailedCase("", fault))
	}
	return cases
}

// nameOfFault returns the matrix values that head's fault depends on. They are
// fewer than the command's if a shared testcase found it.
func (c *Command) nameOfFault() string {
	h := c.Sides[head]
	if wrong, name := c.Outputs.Wrong(); wrong == h.fault {
		return name
	}
	if t := h.Testcase; t != nil && t.fault == h.fault {
		return t.Name
	}
	return c.Name
}
