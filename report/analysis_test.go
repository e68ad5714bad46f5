package report

import (
	"fmt"
	"strings"
	"testing"

	"github.com/org/magpie-action/internal/plain"
)

var (
	passed    = Stage{State: StageSuccess}
	unreached = Stage{State: StageSkipped, Reason: "an earlier stage failed"}
	wrong     = Stage{State: StageFailed, Reason: "wrong answer: testcase_command exited with status 1"}
)

func alone(mode string, cases []Case, edit func(*Report)) *Report {
	return decided(cases, func(r *Report) {
		r.Mode, r.Base, r.Head, r.Policy.Source, r.Command = mode, Revision{}, Revision{}, "head", ""
		edit(r)
	})
}

func analyzed() *Report {
	return alone("analyze", []Case{
		{Kernel: "gemm", Name: "N=1024", Metric: "time", Unit: "s", Verdict: Added, Head: new(410e-6)},
		{Kernel: "softmax", Verdict: Failed, Reason: wrong.Reason},
	}, func(r *Report) {
		r.Head.SHA, r.Command = headSHA, "magpie analyze"
		r.Analyses = []Analysis{
			{Kernel: "gemm", Type: "hip", Compile: Stage{State: StageSkipped, Reason: "it has no compile_command"}, Correctness: passed, Performance: passed, Profiles: []Profile{{
				Name: "N=1024", Tool: "rocprof-compute",
				Functions: []ProfiledCalls{{"gemm<half, 128>", 4, 2e-3, 480e-6, 530e-6}, {"fill", 1, 12e-6, 12e-6, 12e-6}},
				Counters:  []Counter{{"VALU_FLOPs", 512.5, "Gflop/s", new(61286.4), new(0.84)}, {Name: "L2_HitRate", Value: 71.25, Unit: "Pct"}},
			}}},
			{Kernel: "softmax", Type: "cuda", Compile: passed, Correctness: wrong, Performance: unreached},
		}
	})
}

func ranked() *Report {
	return alone("rank", []Case{
		measured("tiled", "", Improvement, 0.012, -0.5, 0.01, 9), measured("packed", "", Improvement, 0.012, -0.49, 0.01, 9),
		measured("atomic", "", Regression, 0.012, 1, 0.05, 9),
	}, func(r *Report) {
		for _, id := range []string{"naive", "tiled", "packed", "atomic"} {
			r.Analyses = append(r.Analyses, Analysis{Kernel: id, Type: "cuda", Compile: passed, Correctness: passed, Performance: passed})
		}
		r.Ranking = &Ranking{Tied: []int{1, 2}, Places: []Place{
			{1, 0, StandingFaster, new(2.0), &[2]float64{1.96, 2.04}}, {2, 0, StandingFaster, new(1.96), &[2]float64{1.92, 2}},
			{0, 0, StandingBaseline, new(1.0), nil}, {3, 0, StandingSlower, new(0.5), &[2]float64{0.49, 0.51}},
		}, Playoffs: []Place{{2, 1, StandingTie, new(0.98), &[2]float64{0.96, 1.01}}}}
	})
}

func TestASlowerVariantBlocksNothing(t *testing.T) {
	if r := ranked(); r.Blocked || r.Verdict != Pass {
		t.Errorf("the verdict is %s", r.Verdict)
	}
}

func TestAnAnalysisHasNoForestPlot(t *testing.T) {
	if got := page(t, analyzed()); strings.Contains(got, `id="cases"`) || !strings.Contains(got, "exited with status 1") {
		t.Errorf("want the failure, and no table of cases:\n%s", got)
	}
}

func TestOneBenchmarkHasNoBase(t *testing.T) {
	added := Case{Kernel: "llama", Name: "CONC=4", Verdict: Added, Head: new(812.0)}
	for want, cases := range map[string][]Case{
		"Benchmarked 2 cases":  {added, added},
		"Failed: 1 of 2 cases": {added, {Kernel: "llama", Name: "CONC=64", Verdict: Failed, Reason: "it died"}},
	} {
		got := text(t, alone("benchmark", cases, func(*Report) {}), TextOptions{})
		if !strings.HasPrefix(got, want+"\n") || strings.Contains(got, "added") || strings.Contains(got, "base") {
			t.Errorf("want %q, and no base or added rows:\n%s", want, got)
		}
	}
}

func hostileSections(tables, rows int) (all []section) {
	for i := range tables {
		attack := attacks[i%len(attacks)]
		s := section{title: attack, notes: []string{attack}, columns: []plain.Column{{Title: "name", Shrink: true}, {Title: attack}, {Title: "n", Right: true}}}
		for j := range rows {
			attack := attacks[j%len(attacks)]
			s.rows = append(s.rows, []string{fmt.Sprint(attack, j), attack, "9"})
		}
		all = append(all, s)
	}
	return all
}

func TestSectionsStayTextAndFit(t *testing.T) {
	all := hostileSections(12, 60)
	m := markdownWriter{voice: voice{&Report{}, plain.Code, plain.Prose, 200, 10}}
	if rows := parseWith(t, m.fitSections(all, 1<<30), 12); rows != 12*60 {
		t.Errorf("with room for all there are %d rows", rows)
	}
	for room := 1; room < 40_000; room += 1 + room {
		page := m.fitSections(all, room)
		if len(page) > room || room > 100 && !strings.Contains(page, "The JSON report has") {
			t.Errorf("room for %d bytes gave %d:\n%s", room, len(page), page)
		}
		parseWith(t, page, strings.Count("\n"+page, "\n#### "))
	}
	w := textWriter{voice: voice{&Report{}, plain.Line, plain.Line, maxLog, textItems}}
	for _, s := range all {
		w.section(s)
	}
	inert(t, strings.Join(w.paragraphs, "\n"))
}

func TestProfilesLeaveRoomForFailures(t *testing.T) {
	r := analyzed()
	p := &r.Analyses[0].Profiles[0]
	for i := range 2000 {
		p.Functions = append(p.Functions, ProfiledCalls{fmt.Sprint("<script>kernel", i), 1, 1e-6, 1e-6, 1e-6})
	}
	if page := markdown(t, r, MarkdownOptions{MaxBytes: 6000}); len(page) > 6000 || !strings.Contains(page, wrong.Reason[:12]) || !strings.Contains(page, "gemm<half, 128>") {
		t.Errorf("got %d bytes:\n%s", len(page), page)
	}
	if html := page(t, r); strings.Contains(html, "<script>kernel") || !strings.Contains(html, "1502 more rows") {
		t.Error("the page does not escape the names, or does not count the rest")
	}
}
