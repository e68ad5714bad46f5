package machine

import (
	"context"
	"time"

	"github.com/org/magpie-action/internal/config"
	"github.com/org/magpie-action/internal/environ"
	"github.com/org/magpie-action/internal/worker/machine/gpu"
	"github.com/org/magpie-action/internal/worker/workspace"
	"github.com/org/magpie-action/report"
)

// sampleEvery is rare enough that sampling the GPUs does not disturb the timings.
const sampleEvery = 5 * time.Second

// WatchGPUs samples the devices until done is called, and then passes what it
// saw to [Machine.NoteDevices].
func (m *Machine) WatchGPUs(ctx context.Context) (done func()) {
	if len(m.Node.GPUs) == 0 {
		return func() {} // no kernel wants one, or there is none
	}
	monitor := gpu.Watch(ctx, m.Env, sampleEvery)
	return func() { m.NoteDevices(monitor.Stop()) }
}

// NoteDevices puts how the GPUs behaved in m.Node, and warns of disturbances.
func (m *Machine) NoteDevices(seen gpu.Summary) {
	if len(seen.Devices) > 0 {
		m.Node.Devices = nil
	}
	for _, w := range seen.Devices {
		d := w.Device
		m.Node.Devices = append(m.Node.Devices, report.Device{
			Index: d.Index, UUID: d.UUID, Vendor: d.Vendor, Model: d.Model, Arch: d.Arch, Driver: d.Driver,
			MemoryBytes: d.MemoryTotal, MaxClockMHz: d.MaxClockMHz, PowerLimitWatts: d.PowerLimitWatts, Samples: w.Samples,
			ClockMHz: span(w.ClockMHz), MemoryClockMHz: span(w.MemoryClockMHz), PowerWatts: span(w.PowerWatts), TemperatureC: span(w.TemperatureC),
			Throttled: w.Throttled, Foreign: w.Foreign,
		})
	}
	for _, what := range seen.Disturbances {
		m.log.Warn("%s, which may have disturbed the timings", what)
	}
}

func span(r gpu.Range) [2]float64 { return [2]float64{r.Min, r.Max} }

// IdleGPUs returns the variables that select count idle GPUs. If there are too
// few, it waits for Magpie's other runs to leave them and looks once more.
func (m *Machine) IdleGPUs(ctx context.Context, count int, s config.Selection) (environ.Env, error) {
	find := func() (environ.Env, error) {
		devices, err := gpu.List(ctx, m.Env)
		if err == nil {
			devices, err = gpu.Idle(devices, count, int64(s.MinFreeGB*(1<<30)), s.Candidates)
		}
		if err != nil {
			return nil, err
		}
		return gpu.Select(devices), nil
	}
	if env, err := find(); err == nil {
		return env, nil
	}
	done, err := m.turn(ctx, workspace.Need{AllGPUs: true}, "using the GPUs")
	if err != nil {
		return nil, err
	}
	defer done()
	return find()
}
