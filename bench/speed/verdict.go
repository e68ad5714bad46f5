package main

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/perf/benchmath"

	"github.com/org/magpie-action/internal/read/harness"
	"github.com/org/magpie-action/internal/worker/proc"
	"github.com/org/magpie-action/report"
)

// demoCases says how to run each case of the demo, and whether its change is a
// regression.
var demoCases = []struct {
	id, command string
	slower      bool
}{
	{"sgemm/N=128", "sgemm --bench 128", true},
	{"sgemm/N=256", "sgemm --bench 256", true},
	{"softmax", "softmax --bench", false},
	{"reduce", "reduce --bench", false},
}

// timeToVerdict gives neither side any building to do. Magpie's time includes
// git, its checks and its warm-up, and that of the fixed runs nothing but runs.
func timeToVerdict(l *lab) []row {
	const trials = 21
	l.demo()
	for _, branch := range []string{"main", "tune"} {
		l.run("git", "switch", "--quiet", branch)
		for _, k := range []string{"sgemm", "softmax", "reduce"} {
			l.run("cc", "-O3", "-Iinclude", "-o", filepath.Join(l.top, branch+"-"+k), filepath.Join(k, k+".c"), "-lm")
		}
	}
	l.compare("--all")

	var oursWrong, fixedWrong int
	ours, fixed := sideBySide(trials, func() time.Duration {
		rep, took := l.compare("--all")
		for i, c := range demoCases {
			if got := rep.Cases[i]; got.ID() != c.id || (got.Verdict == report.Regression) != c.slower {
				oursWrong++
			}
		}
		return took
	}, func() time.Duration {
		start := time.Now()
		for _, c := range demoCases {
			if benchstatBlocks(l.fixedRuns("main-"+c.command), l.fixedRuns("tune-"+c.command)) != c.slower {
				fixedWrong++
			}
		}
		return time.Since(start)
	})
	aim := "missed"
	if fixed >= 3*ours {
		aim = "met"
	}
	return []row{{
		work: "Time to verdict on the demo, against 30 + 30 fixed runs",
		figure: fmt.Sprintf("%.1f× faster (%.2f s, %.2f s); wrong in %d and %d of %d",
			fixed/ours, ours, fixed, oursWrong, fixedWrong, trials*len(demoCases)),
		bound: "faster, no more wrong (aim of 3× faster: " + aim + ")", met: ours < fixed && oursWrong <= fixedWrong,
	}}
}

// fixedRuns runs a benchmark 30 times, pinned as the demo's config has it.
func (l *lab) fixedRuns(command string) *benchmath.Sample {
	argv, cpus := strings.Fields(command), proc.PinnableCPUs()
	spec := &proc.Spec{Path: filepath.Join(l.top, argv[0]), Argv: argv, CPUs: cpus[max(0, len(cpus)-1):], Timeout: time.Minute, Keep: 1 << 10}
	values := make([]float64, 30)
	for i := range values {
		out := must(proc.Run(context.Background(), spec)).Stdout
		values[i] = must(harness.Read(out, harness.Options{})).Measurements[0].Value
	}
	return benchmath.NewSample(values, &benchmath.DefaultThresholds)
}

func benchstatBlocks(base, head *benchmath.Sample) bool {
	test := benchmath.AssumeNothing
	c := test.Compare(base, head)
	return c.P < c.Alpha && test.Summary(head, 0.95).Center > 1.05*test.Summary(base, 0.95).Center
}
