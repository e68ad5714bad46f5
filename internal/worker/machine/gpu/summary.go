package gpu

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// A Summary is what a [Monitor] saw. Its readings are over all the devices.
type Summary struct {
	SampleCount int     `json:"sample_count"` // zero when there was no device to watch
	DurationSec float64 `json:"duration_sec"`
	Readings
	Devices []Watched `json:"devices,omitempty"`
	// Disturbances holds a sentence for each thing that may have changed the timings.
	Disturbances []string `json:"disturbances,omitempty"`
}

// Readings holds the range of each sensor.
type Readings struct {
	TemperatureC   Range `json:"temperature_c"`
	ClockMHz       Range `json:"gpu_clock_mhz"`
	MemoryClockMHz Range `json:"mem_clock_mhz"`
	PowerWatts     Range `json:"power_watts"`
}

// A Range is zero for a sensor that gave no reading.
type Range struct {
	Min float64 `json:"min"`
	Max float64 `json:"max"`
	Avg float64 `json:"avg"`
	n   float64
}

// Watched is one device's part of a [Summary].
type Watched struct {
	// Device is the first sample, less its processes.
	Device Device `json:"device"`
	Readings
	Samples int `json:"sample_count"`
	// Throttled counts, for each reason, the samples in which it held a busy device back.
	Throttled map[string]int `json:"throttled,omitempty"`
	// Foreign describes the processes on the device that were not the caller's.
	Foreign []string `json:"foreign_processes,omitempty"`
}

func (r *Range) add(value float64) {
	if value > 0 {
		r.merge(Range{value, value, value, 1})
	}
}

func (r *Range) merge(o Range) {
	if r.n == 0 {
		*r = o
	} else if o.n > 0 {
		*r = Range{min(r.Min, o.Min), max(r.Max, o.Max), (r.Avg*r.n + o.Avg*o.n) / (r.n + o.n), r.n + o.n}
	}
}

// A track gathers one device's samples, in constant memory.
type track struct {
	Watched
	// busy is the range of the clock under load, and held that while it was also throttled.
	busy, held Range
	visitors   visitors
	hosted     bool // a process of the caller's has come and gone
}

func newTrack(d Device, ours family) *track {
	t := &track{visitors: visitors{}, Watched: Watched{Device: d, Throttled: map[string]int{}}}
	t.Device.Processes = nil
	t.add(d, ours)
	return t
}

func (t *track) add(d Device, ours family) {
	t.Samples++
	t.TemperatureC.add(d.TemperatureC)
	t.ClockMHz.add(d.ClockMHz)
	t.MemoryClockMHz.add(d.MemoryClockMHz)
	t.PowerWatts.add(d.PowerWatts)
	t.see(d, ours)
	// A device at rest lowers its clocks, and some then call themselves throttled.
	if d.Utilization != nil && *d.Utilization < busyPercent {
		return
	}
	t.busy.add(d.ClockMHz)
	for _, reason := range d.Throttle {
		t.Throttled[reason]++
	}
	if len(d.Throttle) > 0 {
		t.held.add(d.ClockMHz)
	}
}

func (t *track) see(d Device, ours family) {
	// Another instance's processes have their own share of the device.
	if !d.MIG && t.visitors.see(d.Processes, ours) {
		t.hosted = true
	}
}

// used reports whether the caller's own work was seen on the device.
func (t *track) used() bool {
	for _, v := range t.visitors {
		if len(v.parents) > 0 {
			return true
		}
	}
	return t.hosted
}

// hasStrangers reports whether a process is, or may prove to be, foreign.
func (t *track) hasStrangers() bool {
	for _, v := range t.visitors {
		if len(v.parents) == 0 {
			return true
		}
	}
	return false
}

// settle takes a sample from after the run, which shows what others are doing.
func (t *track) settle(d Device, ours family) {
	t.see(d, ours)
	for _, p := range d.Processes {
		if v := t.visitors[p.PID]; v != nil {
			v.rested = d.Utilization != nil && *d.Utilization == 0
		}
	}
}

const (
	// busyPercent is the utilization from which a device counts as under load.
	busyPercent = 10
	// A device that works hard sits at its power cap as a matter of course. That
	// disturbs a run only if it moves the clock by this share.
	clockDrop = 0.1
	// maxForeign bounds the processes that are named.
	maxForeign = 8
)

func (t *track) throttling() string {
	var reasons []string
	for _, reason := range []string{thermal, powerBrake, hardware, powerCap, syncBoost, unnamed} {
		if t.Throttled[reason] > 0 {
			reasons = append(reasons, reason)
		}
	}
	severe := t.Throttled[thermal]+t.Throttled[powerBrake]+t.Throttled[hardware] > 0
	dropped := t.held.n > 1 && t.held.Avg < (1-clockDrop)*t.busy.Max
	if !severe && !dropped {
		return ""
	}
	text := fmt.Sprintf("was throttled during the run (%s)", strings.Join(reasons, ", "))
	if t.held.Min < t.busy.Max && t.held.n > 0 {
		text += fmt.Sprintf(" from %.0f to %.0f MHz", t.busy.Max, t.held.Min)
	}
	return text
}

// sharing records the foreign processes, and tells of those that did more than hold memory.
func (t *track) sharing() string {
	var working []string
	for _, v := range t.visitors.foreign() {
		if len(t.Foreign) < maxForeign {
			t.Foreign = append(t.Foreign, v.String())
		}
		if (v.grew || !v.rested) && len(working) < maxForeign {
			working = append(working, v.String())
		}
	}
	if len(working) == 0 {
		return ""
	}
	return "was shared during the run with " + strings.Join(working, ", ")
}

func summarize(tracks []*track, count int, took time.Duration) Summary {
	s := Summary{SampleCount: count, DurationSec: took.Seconds()}
	// What happens on a device that the run left alone does not disturb it. Where
	// its processes were too brief to be seen, they used the first, as programs do.
	unseen := !slices.ContainsFunc(tracks, (*track).used)
	for i, t := range tracks {
		for _, what := range []string{t.throttling(), t.sharing()} {
			if what != "" && (t.used() || unseen && i == 0) {
				s.Disturbances = append(s.Disturbances, fmt.Sprintf("GPU %d (%s) %s", t.Device.Index, t.Device.Model, what))
			}
		}
		s.TemperatureC.merge(t.TemperatureC)
		s.ClockMHz.merge(t.ClockMHz)
		s.MemoryClockMHz.merge(t.MemoryClockMHz)
		s.PowerWatts.merge(t.PowerWatts)
		s.Devices = append(s.Devices, t.Watched)
	}
	return s
}
