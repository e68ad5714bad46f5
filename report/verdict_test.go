package report

import "testing"

func TestDecide(t *testing.T) {
	warn, fail := Policy{}, Policy{OnInconclusive: onFail, OnRemoved: onFail, OnChanged: onFail}
	accepted, changed := &Acceptance{By: "octocat"}, []Kernel{{ChangedKeys: []string{"env"}}}
	of := func(verdicts ...Verdict) (cases []Case) {
		for _, v := range verdicts {
			cases = append(cases, Case{Verdict: v})
		}
		return cases
	}
	for name, tc := range map[string]struct {
		report  Report
		verdict Verdict
		blocked bool
	}{
		"nothing ran":          {Report{Policy: fail}, Pass, false},
		"harmless":             {Report{Policy: fail, Cases: of(OK, Improvement, Added)}, Pass, false},
		"error first":          {Report{Error: "lost", Cases: of(Failed)}, Error, true},
		"failed next":          {Report{Cases: of(Regression, Failed)}, Failed, true},
		"regression next":      {Report{Cases: of(Inconclusive, Regression)}, Regression, true},
		"inconclusive warns":   {Report{Policy: warn, Cases: of(OK, Inconclusive)}, Inconclusive, false},
		"unmeasured fails":     {Report{Policy: fail, Cases: of(Unmeasured)}, Inconclusive, true},
		"removed warns":        {Report{Policy: warn, Cases: of(Removed), Kernels: changed}, Pass, false},
		"removed fails":        {Report{Policy: fail, Cases: of(Removed)}, Failed, true},
		"changed fails":        {Report{Policy: fail, Kernels: changed}, Failed, true},
		"accepted":             {Report{Cases: []Case{{Verdict: Regression, Accepted: accepted}}}, Pass, false},
		"report only":          {Report{Policy: fail, Cases: []Case{{Verdict: Regression, ReportOnly: true}, {Verdict: Removed, ReportOnly: true}}}, Pass, false},
		"a failure regardless": {Report{Cases: []Case{{Verdict: Failed, ReportOnly: true, Accepted: accepted}}}, Failed, true},
	} {
		if tc.report.Decide(); tc.report.Verdict != tc.verdict || tc.report.Blocked != tc.blocked {
			t.Errorf("%s: got %s and blocked %t, want %s and %t", name, tc.report.Verdict, tc.report.Blocked, tc.verdict, tc.blocked)
		}
	}
}
