package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	"gonum.org/v1/gonum/stat"

	"github.com/org/magpie-action/internal/github/botdb"
	"github.com/org/magpie-action/internal/sampler/stats"
	"github.com/org/magpie-action/internal/testkit/bottest"
	"github.com/org/magpie-action/internal/testkit/githubtest"
)

const (
	rate = 200 // deliveries a second
	// payloadSize is that of GitHub's example of a push to a pull request.
	payloadSize = 28 << 10
)

// pushes returns a source of different deliveries, each the word of a push to
// one of so many pull requests. The bot looks each up on GitHub. All but the
// first ready are drafts, and those are each run once.
func pushes(r *bottest.Rig, pulls, ready int) func(i int) githubtest.Delivery {
	var models []githubtest.Delivery
	for i := range pulls {
		number := r.Harmless().Number
		r.SetDraft(number, i >= ready)
		e := r.Changed(number, "synchronize")
		e.Payload["after"] = "@GUID@"
		for n := range payloadSize / 72 {
			e.Payload[fmt.Sprintf("field_%03d_url", n)] = strings.Repeat("x", 53)
		}
		models = append(models, githubtest.NewDelivery(e))
	}
	return func(i int) githubtest.Delivery {
		d := models[i%pulls]
		d.GUID = rand.Text()
		d.Body = bytes.Replace(d.Body, []byte("@GUID@"), []byte(d.GUID), 1)
		return d
	}
}

// underLoad sends on schedule whether or not answers have come, and counts each
// delay from when the delivery was due.
func (b *bench) underLoad(t testing.TB) {
	r := newRig(t)
	next := pushes(r, 50, 5)
	r.Start()
	n := int(b.load.Seconds() * rate)
	guids := make([]string, n)
	delays := make([]float64, n) // in seconds
	var sending sync.WaitGroup
	began := time.Now()
	for i := range n {
		due := began.Add(time.Duration(i) * time.Second / rate)
		time.Sleep(time.Until(due))
		sending.Go(func() {
			d := next(i)
			if githubtest.Send(d.Request(r.Address+"/webhook")) == http.StatusAccepted {
				guids[i] = d.GUID
			}
			delays[i] = time.Since(due).Seconds()
		})
	}
	sending.Wait()
	sent := time.Now()
	r.Settle()
	behind := time.Since(sent).Seconds()
	peak := peakMB(t, r.PID())
	cpu := r.Metric("process_cpu_seconds_total")
	r.Kill()

	s, err := botdb.Open(context.Background(), r.DataDir)
	must(t, err)
	defer s.Close()
	stored := 0
	for _, guid := range guids {
		if yes, _ := s.Received(guid); yes {
			stored++
		}
	}
	slices.Sort(delays)
	p99 := stat.Quantile(0.99, stat.Empirical, delays, nil)
	b.row(fmt.Sprintf("%d deliveries a second for %.0f s", rate, b.load.Seconds()), "Stored", fmt.Sprintf("%d of %d", stored, n), "All", stored == n)
	b.row("", "Acknowledgement: median, p99, worst", ms(stats.Median(delays))+", "+ms(p99)+", "+ms(slices.Max(delays)), "p99 under 100 ms", p99 < 0.1)
	b.row("", "Peak memory of the bot", fmt.Sprintf("%.0f MB", peak), "Under 150 MB", peak < 150)
	b.row("", "Its CPU time for each delivery", fmt.Sprintf("%.1f ms", 1000*cpu/float64(n)), "", true)
	b.row("", "From the last delivery to idle", ms(behind), "", true)
}

func peakMB(t testing.TB, pid int) float64 {
	p, err := procfs.NewProc(pid)
	must(t, err)
	status, err := p.NewStatus()
	must(t, err)
	return float64(status.VmHWM) / 1e6
}

func ms(seconds float64) string { return fmt.Sprintf("%.1f ms", seconds*1000) }
