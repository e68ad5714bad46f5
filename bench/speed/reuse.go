package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/org/magpie-action/internal/testkit"
	"github.com/org/magpie-action/report"
)

// docsOnly names a cluster that does not exist, so that any contact would fail.
func docsOnly(l *lab) []row {
	l.write("magpie.yaml", "kernel: {id: k, type: cpu, paths: [src/**], compile_command: 'false', bench_command: 'false'}\n")
	for i := range 50_000 {
		l.write(fmt.Sprintf("src/%d/%d/%d.c", i%50, i%1000, i), strconv.Itoa(i%100))
	}
	l.commit()
	l.run("git", "switch", "--quiet", "--create", "words")
	l.write("docs/page.md", "words")
	l.commit()
	l.write("docs/page.md", "more words")
	time.Sleep(time.Second) // or git reads every file that is as new as the index
	l.run("git", "status", "--short")

	var rows []row
	for _, c := range []struct {
		what         string
		ours, theirs []string
	}{
		{"two commits", []string{"--head", "words"}, []string{"main", "words"}},
		{"the working tree", nil, []string{"main"}},
	} {
		passed := true
		ours, theirs := sideBySide(31, func() time.Duration {
			rep, took := l.compare(append(c.ours, "--ray-address", "http://"+testkit.DownAddress())...)
			passed = passed && rep.Verdict == report.Pass
			return took
		}, l.timing("git", append([]string{"diff", "--name-only"}, c.theirs...)...))
		rows = append(rows, row{
			work:   "A docs-only change among 50,000 files, " + c.what + ", against `git diff --name-only`",
			figure: fmt.Sprintf("%.1f× (%.1f ms, %.1f ms)", ours/theirs, ours*1e3, theirs*1e3),
			bound:  "≤ 10×", met: passed && ours <= 10*theirs,
		})
	}
	return rows
}

// secondPush changes one of the demo's kernels again.
func secondPush(l *lab) []row {
	l.demo()
	source := string(must(os.ReadFile(filepath.Join(l.repo, "sgemm", "sgemm.c"))))
	built := 0
	first, second := sideBySide(5, func() time.Duration {
		check(os.RemoveAll(filepath.Join(l.top, "cache")))
		_, took := l.compare()
		return took
	}, func() time.Duration {
		source += "\n"
		l.write("sgemm/sgemm.c", source)
		l.commit()
		rep, took := l.compare()
		for _, k := range rep.Kernels {
			if !k.BaseCached {
				built++
			}
		}
		return took
	})
	return []row{{
		work:   "A second push of the demo, against the first",
		figure: fmt.Sprintf("%.2f× (%.2f s, %.2f s); %d builds of base", second/first, second, first, built),
		bound:  "base is not built again", met: built == 0,
	}}
}
