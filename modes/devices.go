package modes

import (
	"context"
	"time"

	"github.com/org/magpie-action/internal/worker/machine/gpu"
	"github.com/org/magpie-action/report"
)

// sampleEvery is rare enough not to disturb what it watches for disturbances.
const sampleEvery = 5 * time.Second

// watchGPUs samples the devices until done is called, and then adds what it saw to r.node and the warnings.
func (r *run) watchGPUs(ctx context.Context) (done func()) {
	if len(r.node.GPUs) == 0 {
		return func() {} // no kernel wants one, or there is none
	}
	monitor := gpu.Watch(ctx, r.env, sampleEvery)
	return func() { r.noteDevices(monitor.Stop()) }
}

func (r *run) noteDevices(seen gpu.Summary) {
	r.node.Devices = nil
	for _, w := range seen.Devices {
		d := w.Device
		r.node.Devices = append(r.node.Devices, report.Device{
			Index: d.Index, UUID: d.UUID, Vendor: d.Vendor, Model: d.Model, Arch: d.Arch, Driver: d.Driver,
			MemoryBytes: d.MemoryTotal, MaxClockMHz: d.MaxClockMHz, PowerLimitWatts: d.PowerLimitWatts, Samples: w.Samples,
			ClockMHz: span(w.ClockMHz), MemoryClockMHz: span(w.MemoryClockMHz), PowerWatts: span(w.PowerWatts), TemperatureC: span(w.TemperatureC),
			Throttled: w.Throttled, Foreign: w.Foreign,
		})
	}
	for _, what := range seen.Disturbances {
		r.warn("%s, which may have disturbed the timings", what)
	}
}

func span(r gpu.Range) [2]float64 { return [2]float64{r.Min, r.Max} }
