package report

// A Verdict is the answer for one case or for a whole report.
type Verdict string

// Regression, Inconclusive and Failed apply to both cases and reports, Pass
// and Error to reports, and the rest to cases.
const (
	OK           Verdict = "ok"           // shown not to be worse by the threshold
	Improvement  Verdict = "improvement"  // shown to be better, by an estimate past the threshold
	Regression   Verdict = "regression"   // shown to be worse, by an estimate past the threshold
	Inconclusive Verdict = "inconclusive" // the budget ran out first
	Unmeasured   Verdict = "unmeasured"   // head works, and base's own entry never did
	Added        Verdict = "added"        // head works, and base lacks the case
	Removed      Verdict = "removed"      // base has the case, and head does not
	Failed       Verdict = "failed"       // head did not build, was wrong, crashed, hung or gave no valid number
	Pass         Verdict = "pass"
	Error        Verdict = "error" // the machinery failed
)

const onFail = "fail"

// Decide sets Verdict and Blocked from the error, the cases and the policy.
// Call it again after changing any of them.
func (r *Report) Decide() {
	seen := map[Verdict]bool{}
	for i := range r.Cases {
		seen[r.effect(&r.Cases[i])] = true
	}
	for _, k := range r.Kernels {
		if len(k.ChangedKeys) > 0 && r.Policy.OnChanged == onFail {
			seen[Failed] = true
		}
	}
	switch {
	case r.Error != "":
		r.Verdict, r.Blocked = Error, true
	case seen[Failed]:
		r.Verdict, r.Blocked = Failed, true
	case seen[Regression]:
		r.Verdict, r.Blocked = Regression, true
	case seen[Inconclusive]:
		r.Verdict, r.Blocked = Inconclusive, r.Policy.OnInconclusive == onFail
	default:
		r.Verdict, r.Blocked = Pass, false
	}
}

// effect returns the verdict that c alone would give the report.
func (r *Report) effect(c *Case) Verdict {
	switch {
	case c.Accepted != nil && r.Acceptable(c):
		return Pass
	case c.Verdict == Failed:
		return Failed
	case c.ReportOnly, r.Mode == modeRank && (c.Verdict == Regression || c.Verdict == Removed):
		return Pass
	case c.Verdict == Removed && r.Policy.OnRemoved == onFail:
		return Failed
	case c.Verdict == Regression:
		return Regression
	case c.Verdict == Inconclusive, c.Verdict == Unmeasured:
		return Inconclusive
	}
	return Pass
}

// Acceptable reports whether the case blocks, and a maintainer may let it through:
// a regression, a removal, or head's failure by commands that it has replaced. A
// failure by head's own commands cannot be accepted.
func (r *Report) Acceptable(c *Case) bool {
	if c.Verdict == Failed {
		return c.Held
	}
	return !c.ReportOnly && (c.Verdict == Regression || c.Verdict == Removed && r.Policy.OnRemoved == onFail)
}

// Count returns how many cases have the verdict v.
func (r *Report) Count(v Verdict) int {
	n := 0
	for i := range r.Cases {
		if r.Cases[i].Verdict == v {
			n++
		}
	}
	return n
}
