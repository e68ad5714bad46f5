package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/org/magpie-action/internal/github/botdb"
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
	guids, delays := make([]string, n), make([]time.Duration, n)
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
			delays[i] = time.Since(due)
		})
	}
	sending.Wait()
	sent := time.Now()
	r.Settle()
	behind, peak := time.Since(sent), peakMB(t, r.PID())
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
	p99 := quantile(delays, 0.99)
	b.row(fmt.Sprintf("%d deliveries a second for %.0f s", rate, b.load.Seconds()), "Stored", fmt.Sprintf("%d of %d", stored, n), "All", stored == n)
	b.row("", "Acknowledgement: median, p99, worst", ms(quantile(delays, 0.5))+", "+ms(p99)+", "+ms(slices.Max(delays)), "p99 under 100 ms", p99 < 100*time.Millisecond)
	b.row("", "Peak memory of the bot", fmt.Sprintf("%.0f MB", peak), "Under 150 MB", peak < 150)
	b.row("", "Its CPU time for each delivery", fmt.Sprintf("%.1f ms", 1000*cpu/float64(n)), "", true)
	b.row("", "From the last delivery to idle", ms(behind), "", true)
}

func peakMB(t testing.TB, pid int) (mb float64) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	must(t, err)
	_, peak, _ := strings.Cut(string(status), "VmHWM:")
	_, err = fmt.Sscan(peak, &mb)
	must(t, err)
	return mb * 1024 / 1e6
}

func quantile(delays []time.Duration, q float64) time.Duration {
	slices.Sort(delays)
	return delays[int(q*float64(len(delays)))]
}

func ms(d time.Duration) string { return fmt.Sprintf("%.1f ms", d.Seconds()*1000) }
