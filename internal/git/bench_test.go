package git

import (
	"fmt"
	"testing"
	"time"

	"github.com/org/magpie-action/internal/testkit"
)

// BenchmarkDocsOnly takes turns between what the gate asks of git for a change
// to one page of docs among 50,000 files, and git diff --name-only. It leaves
// out the start of magpie itself.
func BenchmarkDocsOnly(b *testing.B) {
	src := testkit.NewRepo(b)
	src.Git("config", "gc.auto", "0")
	all := files{"magpie.yaml": "kernels: []"}
	for i := range 50_000 {
		all[fmt.Sprintf("src/%d/%d/%d.c", i%50, i%1000, i)] = fmt.Sprint(i % 100)
	}
	src.Commit(all)
	src.Git("branch", "topic")
	src.Commit(files{"NEWS": "1"})
	src.Git("switch", "--quiet", "topic")
	src.Commit(files{"docs/a.md": "1"})
	src.Write(files{"docs/a.md": "2"})
	time.Sleep(time.Second) // or git reads every file that is as new as the index
	src.Git("status", "--short")
	for name, diff := range map[string][]string{"commits": {"main", "topic"}, "working tree": {"main"}} {
		b.Run(name, func(b *testing.B) {
			var ours, gits time.Duration
			for b.Loop() {
				start := time.Now()
				docsOnly(b, src.Dir, len(diff) == 1)
				ours += time.Since(start)
				start = time.Now()
				src.Git(append([]string{"diff", "--name-only"}, diff...)...)
				gits += time.Since(start)
			}
			b.ReportMetric(float64(ours)/float64(gits), "×git-diff")
			b.ReportMetric(float64(ours)/float64(b.N), "ns/op")
		})
	}
}

func docsOnly(b *testing.B, dir string, workingTree bool) {
	ctx := b.Context()
	r := must(Open(ctx, dir, testkit.GitEnv))
	defer r.Close()
	target, head := must(r.Resolve(ctx, "main")), must(r.Resolve(ctx, "HEAD"))
	base := must(r.MergeBase(ctx, target.SHA, head.SHA))
	if workingTree {
		head.Tree = must(r.WorkingTree(ctx)).Tree
	}
	for _, c := range []Commit{target, base, head} {
		must(r.ReadFile(ctx, c.Tree, "magpie.yaml", 1<<20))
	}
	if changed := must(r.Changed(ctx, base.Tree, head.Tree)); len(changed) != 1 {
		b.Fatalf("changed: %q", changed)
	}
}
