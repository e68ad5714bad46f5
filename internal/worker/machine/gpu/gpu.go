// Package gpu reads a machine's GPUs through nvidia-smi, amd-smi or rocm-smi.
// It only asks, and never changes a clock or a power limit.
//
// [List] finds the devices and [Visible] narrows them as a command's
// environment does. [Idle] and [Select] choose some for a server, and [Watch]
// samples them during a run and says what disturbed it.
package gpu

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/org/magpie-action/internal/environ"
)

// The values of [Device.Vendor].
const (
	NVIDIA = "nvidia"
	AMD    = "amd"
)

// A Device is one GPU at one moment. What its tool does not know is zero.
type Device struct {
	// Index is its number in the vendor's *_VISIBLE_DEVICES variable, which
	// for AMD need not be the one that amd-smi shows.
	Index  int    `json:"index"`
	UUID   string `json:"uuid,omitempty"`
	Vendor string `json:"vendor"`
	Model  string `json:"model"`
	Arch   string `json:"arch,omitempty"` // such as sm_90 or gfx942
	Driver string `json:"driver,omitempty"`
	// MIG means that it is split into instances, whose UUIDs are in Instances.
	MIG       bool     `json:"mig,omitempty"`
	Instances []string `json:"mig_instances,omitempty"`

	MemoryTotal int64 `json:"memory_total_bytes,omitempty"`
	MemoryFree  int64 `json:"memory_free_bytes,omitempty"`

	ClockMHz        float64 `json:"gpu_clock_mhz,omitempty"`
	MaxClockMHz     float64 `json:"max_gpu_clock_mhz,omitempty"`
	MemoryClockMHz  float64 `json:"mem_clock_mhz,omitempty"`
	PowerWatts      float64 `json:"power_watts,omitempty"`
	PowerLimitWatts float64 `json:"power_limit_watts,omitempty"`
	TemperatureC    float64 `json:"temperature_c,omitempty"`
	// Utilization is the percentage of the last moment in which a kernel ran.
	// It is nil when unknown.
	Utilization *float64 `json:"utilization_percent,omitempty"`
	// Throttle lists what holds its clocks down, leaving out idleness and
	// clocks that were set on purpose.
	Throttle  []string  `json:"throttle_reasons,omitempty"`
	Processes []Process `json:"processes,omitempty"`

	slot int // the tool's own number for it
}

// A Process is one that computes on a device.
type Process struct {
	// PID may belong to another PID namespace than the caller's.
	PID    int    `json:"pid"`
	Name   string `json:"name,omitempty"`
	Memory int64  `json:"memory_bytes,omitempty"`
}

// The reasons in [Device.Throttle].
const (
	powerCap   = "power cap"
	thermal    = "temperature"
	powerBrake = "power brake"
	hardware   = "hardware slowdown"
	syncBoost  = "sync boost"
	unnamed    = "unspecified"
)

// A reader knows one tool.
type reader interface {
	// list returns every device, with its first readings.
	list(ctx context.Context) ([]Device, error)
	// refresh returns new readings of devices that list returned.
	refresh(ctx context.Context, devices []Device) ([]Device, error)
}

// A source is a tool that works, and the devices that it found.
type source struct {
	reader
	devices []Device
}

// discover finds at most one source for each vendor. A tool's failure counts
// only if no GPU was found at all, since images often hold both vendors' tools.
func discover(ctx context.Context, env environ.Env) ([]source, error) {
	var sources []source
	var failures error
	try := func(t tool, r reader) bool {
		if t.path == "" {
			return false
		}
		devices, err := r.list(ctx)
		if failures = errors.Join(failures, err); len(devices) > 0 {
			sources = append(sources, source{r, devices})
		}
		return len(devices) > 0
	}
	nvidia := find(env, "nvidia-smi")
	amd := find(env, "amd-smi")
	rocm := find(env, "rocm-smi")
	try(nvidia, newNvidiaSMI(nvidia))
	if !try(amd, amdSMI{amd}) {
		try(rocm, rocmSMI{rocm})
	}
	if len(sources) > 0 {
		return sources, ctx.Err()
	}
	return nil, failures
}

// List returns the machine's GPUs, whether or not env makes them visible. With
// none of the tools on env's PATH there are no devices and no error.
func List(ctx context.Context, env environ.Env) ([]Device, error) {
	sources, err := discover(ctx, env)
	var devices []Device
	for _, s := range sources {
		devices = append(devices, s.devices...)
	}
	return devices, err
}

// Models names the GPUs that a command with env would find. Where no tool
// works it asks AMD's driver.
func Models(ctx context.Context, env environ.Env) []string {
	devices, _ := List(ctx, env)
	if len(devices) == 0 {
		files, _ := filepath.Glob("/sys/bus/pci/drivers/amdgpu/*/product_name")
		for i, file := range files {
			if name, err := os.ReadFile(file); err == nil {
				devices = append(devices, Device{Index: i, Vendor: AMD, Model: strings.TrimSpace(string(name))})
			}
		}
	}
	var models []string
	for _, d := range Visible(devices, env) {
		models = append(models, d.Model)
	}
	return models
}
