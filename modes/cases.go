package modes

import (
	"cmp"
	"fmt"

	"github.com/org/magpie-action/internal/read/harness"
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

func byName(rows []harness.Row) map[string]string {
	reasons := make(map[string]string, len(rows))
	for _, row := range rows {
		reasons[row.Name] = row.Reason
	}
	return reasons
}

// newCase returns the case for one of the command's metrics, with its policy.
func (r *run) newCase(c *command, m harness.Measurement) report.Case {
	out := report.Case{
		Kernel: c.kernel.info.ID, Name: joinName(c.name, m.Name),
		Metric: m.Metric, Unit: m.Unit, Better: string(m.Better), Exact: m.Exact,
	}
	rule := r.task.Gate.For(out.ID(), m.Metric)
	out.Threshold, out.MinDelta = rule.Threshold, rule.MinDelta.In(m.Unit)
	out.ReportOnly = rule.ReportOnly != nil && *rule.ReportOnly
	return out
}

// addedCase returns the case for a metric that only head has a value of.
func (r *run) addedCase(c *command, m harness.Measurement) report.Case {
	out := r.newCase(c, m)
	out.Verdict, out.Head = report.Added, &m.Value
	return out
}

// bareCase returns a case for something that has no measurement.
func (r *run) bareCase(k *kernel, name string, verdict report.Verdict, why *program.Fault) report.Case {
	out := r.newCase(&command{kernel: k, name: name}, harness.Measurement{})
	out.Verdict, out.Reason, out.Log, out.Threshold = verdict, why.Reason, why.Log, 0
	return out
}

// match settles what warm-up alone can: the cases that one side lacks. It
// returns the rest, as base reported them, to be measured.
func (r *run) match(c *command) (shared []harness.Measurement) {
	k, h := c.kernel, c.halves[head].warm
	b, baseFault := &harness.Result{}, k.fault[base]
	if half := c.halves[base]; half != nil && half.warm != nil {
		b, baseFault = half.warm, nil
	} else if half != nil && half.fault != nil {
		baseFault = half.fault
	}
	for _, row := range h.Failed {
		why := &program.Fault{Reason: "no valid number: " + row.Reason}
		c.cases = append(c.cases, r.bareCase(k, joinName(c.name, row.Name), report.Failed, why))
	}
	h.UseNamesOf(b)
	h.UseUnitsOf(b)
	inBase, inHead := byKey(b), byKey(h)
	headFailed, headSkipped, baseFailed := byName(h.Failed), byName(h.Skipped), byName(b.Failed)

	// Which metrics gate is policy, so base's reading of its output decides.
	for _, m := range b.Measurements {
		_, failed := headFailed[m.Name]
		if _, ok := inHead[keyOf(m)]; ok && m.Gates {
			shared = append(shared, m)
		} else if m.Gates && !failed {
			out := r.newCase(c, m)
			out.Verdict, out.Base = report.Removed, &m.Value
			if reason, ok := headSkipped[m.Name]; ok {
				out.Reason = "head skipped it: " + reason
			}
			c.cases = append(c.cases, out)
		}
	}
	for _, m := range h.Measurements {
		if _, ok := inBase[keyOf(m)]; ok || !m.Gates {
			continue
		}
		why := baseFault
		if reason, ok := baseFailed[m.Name]; ok {
			why = &program.Fault{Reason: "no valid number: " + reason}
		}
		out := r.addedCase(c, m)
		if why != nil && !k.Borrowed {
			out.Verdict, out.Reason = report.Unmeasured, "base is broken: "+why.Reason
			if len(c.cases) == 0 {
				out.Log = why.Log
			}
		}
		c.cases = append(c.cases, out)
	}
	return shared
}

// noteDifferences warns of what the two sides say differently about a metric.
func noteDifferences(out *report.Case, b, h harness.Measurement) {
	if b.Better != h.Better {
		out.Warnings = append(out.Warnings, fmt.Sprintf("head says that %s is better, and was held to base's %s", h.Better, b.Better))
	}
	if b.Label != h.Label {
		out.Warnings = append(out.Warnings, fmt.Sprintf("the implementation changed from %s to %s", cmp.Or(b.Label, b.Name), h.Label))
	}
}

// casesOf returns all of a kernel's cases, once measuring is over.
func (r *run) casesOf(k *kernel) []report.Case {
	if k.Head == nil {
		return []report.Case{r.bareCase(k, "", report.Removed, &program.Fault{Reason: "head's config no longer has this kernel"})}
	}
	var cases []report.Case
	told, doubted := map[*program.Fault]bool{}, map[*exam]bool{}
	for _, c := range k.commands {
		cases = append(cases, c.cases...)
		switch h := c.halves[head]; {
		case h == nil:
			cases = append(cases, r.bareCase(k, c.name, report.Removed, &program.Fault{Reason: "head's matrix no longer has it"}))
		case h.fault != nil && !told[h.fault]:
			told[h.fault] = true
			name := c.name
			if h.check != nil && h.check.fault == h.fault {
				name = h.check.name
			}
			out := r.bareCase(k, name, report.Failed, h.fault)
			if e := h.anyExam(func(e *exam) bool { return e.fault == h.fault }); e != nil {
				out.Name, out.Mismatch = e.name, e.mismatch
			}
			cases = append(cases, out)
		default:
			r.warnOfIdleGPU(h)
			cases = append(cases, r.unchecked(c, doubted)...)
		}
	}
	for _, e := range k.exams {
		e.nextRound() // lets go of an answer that was never compared
	}
	if fault := k.fault[head]; fault != nil && !told[fault] {
		cases = append(cases, r.bareCase(k, "", report.Failed, fault))
	}
	return cases
}
