package raytest_test

import (
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/org/magpie-action/internal/ray"
	"github.com/org/magpie-action/internal/sampler/stats"
	"github.com/org/magpie-action/internal/testkit/raytest"
)

// BenchmarkRoundTrip times a trivial comparison on a warm cluster, in turn with
// a job that does nothing, sent by REST and by Ray's own command. Each
// comparison is of a new commit. It reports ratios of medians.
func BenchmarkRoundTrip(b *testing.B) {
	c := sharedCluster(b)
	client, p := dial(b, c), newProject(b, c, setup{})
	ways := []func(){
		func() { p.start(c.Address).wantRegression() },
		func() {
			job := &ray.Submission{ID: "bare-" + rand.Text(), Entrypoint: "true", Resources: ray.Resources{CPUs: 1}}
			if err := client.Submit(b.Context(), job); err != nil {
				b.Fatal(err)
			}
			eventually(b, "the bare job", func() bool {
				record, err := client.Job(b.Context(), job.ID)
				return err == nil && record.Status == ray.Succeeded
			})
		},
		func() {
			cmd := exec.Command(filepath.Join(filepath.Dir(raytest.Python()), "ray"),
				"job", "submit", "--address", c.Address, "--entrypoint-num-cpus", "1", "--", "true")
			cmd.Env = c.Env()
			if out, err := cmd.CombinedOutput(); err != nil {
				b.Fatalf("%v\n%s", err, out)
			}
		},
	}
	ways[0]() // uploads the binary
	times := make([][]float64, len(ways))
	for b.Loop() {
		p.Commit(map[string]string{"note": rand.Text()})
		for i, way := range ways {
			time.Sleep(2 * time.Second) // for Ray to replace the Python process that the last job used up
			start := time.Now()
			way()
			times[i] = append(times[i], time.Since(start).Seconds())
		}
	}
	ours, bare, cli := stats.Median(times[0]), stats.Median(times[1]), stats.Median(times[2])
	b.ReportMetric(ours*1e9, "ns/op")
	b.ReportMetric(ours/bare, "×bare-REST-job")
	b.ReportMetric(cli/ours, "×faster-than-ray-job-submit")
	b.Logf("magpie %.2f s, bare job %.2f s, ray job submit %.2f s", ours, bare, cli)
	b.Logf("%.2f× a bare REST job (bound: at most 1.5×), %.1f× faster than ray job submit (bound: at least 4×)", ours/bare, cli/ours)
}

// BenchmarkQueue starts 100 comparisons of a GPU kernel at once on two GPUs.
// Each notes when it holds its GPU, and has locks of its own, so that only Ray's
// reservation keeps them apart.
func BenchmarkQueue(b *testing.B) {
	const comparisons = 100
	c := sharedCluster(b)
	p := newProject(b, c, setup{})
	p.configure("kernel: {id: k, type: cuda, bench_command: echo $MAGPIE_LOCK_DIR >>$NOTES/$TEST_NODE; cat time}")
	for b.Loop() {
		runs := make([]*run, comparisons)
		for i := range runs {
			own := b.TempDir()
			config := filepath.Join(own, "config.yaml")
			if err := os.WriteFile(config, fmt.Appendf(nil, "ray_config: {env_vars: {MAGPIE_LOCK_DIR: %q}}", own), 0o644); err != nil {
				b.Fatal(err)
			}
			runs[i] = p.start(c.Address, "--config", config)
		}
		var peaks []float64
		for _, r := range runs {
			r.wantRegression()
			peaks = append(peaks, float64(r.cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)/1e3)
		}
		b.ReportMetric(stats.Median(peaks), "MB-median-driver")
		b.ReportMetric(slices.Max(peaks), "MB-largest-driver")
		b.Logf("the drivers peaked at %.0f to %.0f MB (bound: flat, however long one waits in the queue)", slices.Min(peaks), slices.Max(peaks))
	}
	turns := 0
	for _, node := range c.Workers {
		log, _ := os.ReadFile(filepath.Join(p.notes, node.IP))
		turns += len(slices.Compact(strings.Fields(string(log))))
	}
	if turns != comparisons*b.N {
		b.Errorf("the GPUs changed hands %d times, so some comparisons shared one", turns)
	}
}
