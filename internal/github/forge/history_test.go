package forge

import (
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/org/magpie-action/internal/usage"
	"github.com/org/magpie-action/report"
)

var onPurpose = report.Acceptance{By: "maintainer", Reason: "the old kernel was wrong"}

func (f *fixture) finish(t *testing.T, rep *report.Report) {
	t.Helper()
	must(t, f.NewCheck(f.subject, "").Finish(t.Context(), rep, "report"))
}

func (f *fixture) history(t *testing.T, s Subject) *History {
	t.Helper()
	h, err := f.History(t.Context(), s)
	must(t, err)
	return h
}

func (f *fixture) now() time.Time { return f.server.Say(1, "maintainer", "/magpie accept").Created }

func TestAcceptanceCoversThoseCasesAtThatCommit(t *testing.T) {
	f := newFixture(t)
	f.finish(t, reportOf(report.Regression, report.OK))
	h := f.history(t, f.subject)
	kept, err := h.Accept(t.Context(), onPurpose, f.now())
	must(t, err)
	if h.Apply(kept); kept.Blocked || *kept.Cases[0].Accepted != onPurpose {
		t.Fatalf("after accepting: %+v", kept)
	}
	f.finish(t, kept)
	f.finish(t, reportOf(report.OK, report.OK)) // a later run need not repeat it

	otherPull, otherGate := f.subject, f.subject
	otherPull.Pull, otherGate.Name = f.server.OpenPull(f.subject.SHA), "GPU"
	for name, tt := range map[string]struct {
		subject Subject
		rep     *report.Report
		want    report.Verdict
	}{
		"the same case":        {f.subject, reportOf(report.Regression, report.OK), report.Pass},
		"another case":         {f.subject, reportOf(report.Regression, report.Regression), report.Regression},
		"a wrong answer":       {f.subject, reportOf(report.Failed), report.Failed},
		"a new push":           {f.push(), reportOf(report.Regression), report.Regression},
		"another pull request": {otherPull, reportOf(report.Regression), report.Regression},
		"another gate":         {otherGate, reportOf(report.Regression), report.Regression},
	} {
		if f.history(t, tt.subject).Apply(tt.rep); tt.rep.Verdict != tt.want {
			t.Errorf("%s: the verdict is %s, want %s", name, tt.rep.Verdict, tt.want)
		}
	}
}

func TestAcceptRefuses(t *testing.T) {
	f := newFixture(t)
	refused := func(asked time.Time, want string) {
		t.Helper()
		if _, err := f.history(t, f.subject).Accept(t.Context(), onPurpose, asked); !usage.Is(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want a usage error with %q", err, want)
		}
	}
	refused(f.now(), "no finished run")
	f.finish(t, reportOf(report.Failed))
	refused(f.now(), "no regression")

	early := f.now()
	f.finish(t, reportOf(report.Regression))
	refused(early, "not the one on show")

	// The author goes back to this commit while another's report is on show.
	must(t, f.Comment(t.Context(), f.push(), "a smaller regression"))
	f.server.Push(1, f.subject.SHA)
	refused(f.now(), "not the one on show")

	f.finish(t, reportOf(slices.Repeat([]report.Verdict{report.Regression}, 7000)...))
	refused(f.now(), "too many cases")
}

func TestFiveThousandRegressionsCanBeAccepted(t *testing.T) {
	f := newFixture(t)
	rep := reportOf(slices.Repeat([]report.Verdict{report.Regression}, 5000)...)
	f.finish(t, rep)
	h := f.history(t, f.subject)
	if kept, err := h.Accept(t.Context(), onPurpose, f.now()); kept != nil || err != nil {
		t.Fatalf("Accept gave a report (%v) or failed: %v", kept != nil, err)
	}
	h.Apply(rep)
	f.finish(t, rep)

	again := reportOf(slices.Repeat([]report.Verdict{report.Regression}, 5000)...)
	if f.history(t, f.subject).Apply(again); again.Blocked {
		t.Error("the acceptance did not last")
	}
}

func TestRanNeedsKernelsToHaveRun(t *testing.T) {
	f := newFixture(t)
	must(t, f.NewCheck(f.subject, "").Hold(t.Context(), "Waiting", "for approval"))
	f.finish(t, &report.Report{Verdict: report.Pass})
	if f.history(t, f.subject).Ran() {
		t.Error("Ran is true before any kernel ran")
	}
	f.finish(t, reportOf(report.OK))
	if !f.history(t, f.subject).Ran() {
		t.Error("Ran is false after a run")
	}
}

// Open pull requests hold records that earlier releases wrote.
func TestRecordVersion1(t *testing.T) {
	text, err := os.ReadFile("testdata/record-v1.txt")
	must(t, err)
	r := decodeRecord(string(text))
	rep := reportOf(report.Regression, report.Regression)
	first, second := keyOf(&rep.Cases[0]), keyOf(&rep.Cases[1])
	if r == nil || !r.Ran || key(r.Open) != second || key(r.Accepted[0].Cases) != first || r.Accepted[0].Acceptance != onPurpose || len(r.Report.Cases) != 2 {
		t.Errorf("got %+v", r)
	}
	for _, damaged := range []string{"", string(text[:len(text)/2]), strings.Replace(string(text), ":v1", ":v2", 1)} {
		if decodeRecord(damaged) != nil {
			t.Errorf("decoded %q", damaged)
		}
	}
}
