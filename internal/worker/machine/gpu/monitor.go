package gpu

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/org/magpie-action/internal/environ"
	"github.com/org/magpie-action/internal/sleep"
)

// restFactor keeps sampling to about a twentieth of the time, however slow the tool is.
const restFactor = 20

// settleTime outlasts the window, of up to a second, over which a driver
// reports utilization, and the time it takes to forget a process.
var settleTime = 1200 * time.Millisecond

// A Monitor samples devices in the background.
type Monitor struct {
	sources []source
	tracks  [][]*track // for each source's devices
	started time.Time
	count   int
	stop    func() Summary
}

// Watch samples the devices that env makes visible, at once and then at the
// given interval, until [Monitor.Stop]. With no such device it does nothing.
//
// It takes a process for the caller's own as long as one child of the caller
// has lived as long as it has, so it needs no process id of the caller's namespace.
func Watch(ctx context.Context, env environ.Env, every time.Duration) *Monitor {
	m := &Monitor{started: time.Now(), stop: func() Summary { return Summary{} }}
	before := children()
	sources, _ := discover(ctx, env)
	ours := before.union(children())
	for _, s := range sources {
		if s.devices = Visible(s.devices, env); len(s.devices) == 0 {
			continue
		}
		var tracks []*track
		for _, d := range s.devices {
			tracks = append(tracks, newTrack(d, ours))
		}
		m.sources = append(m.sources, s)
		m.tracks = append(m.tracks, tracks)
		m.count = 1
	}
	if m.count == 0 {
		return m
	}
	loop, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() {
		for rest := every; sleep.For(loop, rest) == nil; {
			start := time.Now()
			m.sample(loop, (*track).add)
			rest = max(every, restFactor*time.Since(start))
		}
	})
	m.stop = sync.OnceValue(func() Summary {
		cancel()
		running.Wait()
		return m.finish(ctx)
	})
	return m
}

// Stop takes a last sample and returns what was seen. If there are processes on
// a device, it waits a second to learn whether they are at work.
func (m *Monitor) Stop() Summary { return m.stop() }

func (m *Monitor) finish(ctx context.Context) Summary {
	m.sample(ctx, (*track).add)
	count := m.count
	took := time.Since(m.started)
	tracks := slices.Concat(m.tracks...)
	if slices.ContainsFunc(tracks, (*track).hasStrangers) && sleep.For(ctx, settleTime) == nil {
		m.sample(ctx, (*track).settle)
	}
	return summarize(tracks, count, took)
}

// sample passes over a failure: a sample less is no reason to lose a run.
func (m *Monitor) sample(ctx context.Context, record func(*track, Device, family)) {
	sampled := false
	for i, s := range m.sources {
		before := children()
		devices, err := s.refresh(ctx, s.devices)
		if err != nil || ctx.Err() != nil {
			continue
		}
		ours := before.union(children())
		for _, t := range m.tracks[i] {
			if d := bySlot(devices, t.Device.slot); d != nil {
				record(t, *d, ours)
				sampled = true
			}
		}
	}
	if sampled {
		m.count++
	}
}
