package mcp

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/org/magpie-action/internal/environ"
	"github.com/org/magpie-action/internal/worker/machine/gpu"
)

type hardwareArgs struct {
	DeviceID   int  `json:"device_id,omitempty" jsonschema:"the GPU to describe, counted from 0"`
	IncludeAll bool `json:"include_all,omitempty" jsonschema:"describe every GPU"`
}

// A hardwareResult describes one GPU, or all of them by their ids.
type hardwareResult struct {
	Count int                 `json:"gpu_count"`
	GPU   *gpuSpec            `json:"gpu,omitzero"`
	GPUs  map[string]*gpuSpec `json:"gpus,omitzero"`
}

// A gpuSpec has the keys of AMD's Magpie, with null for what is not known.
type gpuSpec struct {
	Vendor          string   `json:"vendor"`
	Arch            *string  `json:"architecture"`
	Index           int      `json:"device_id"`
	Model           *string  `json:"device_name"`
	PowerWatts      *float64 `json:"power_current_watts"`
	PowerLimitWatts *float64 `json:"power_limit_watts"`
	MaxPowerWatts   *float64 `json:"power_max_watts"` // never known
	ClockMHz        *float64 `json:"gpu_clock_current"`
	MaxClockMHz     *float64 `json:"gpu_clock_max"`
	MemoryMHz       *float64 `json:"mem_clock_current"`
	MaxMemoryMHz    *float64 `json:"mem_clock_max"` // never known
	TemperatureC    *float64 `json:"temperature"`
	MemoryTotalGiB  *float64 `json:"memory_total_gb"`
	MemoryUsedGiB   *float64 `json:"memory_used_gb"`
	Driver          *string  `json:"driver"`
	Throttle        []string `json:"throttle_reasons"`
	Processes       []string `json:"processes"`
}

func addHardwareTool(s *mcp.Server) {
	addTool(s, &mcp.Tool{
		Name:        "hardware_spec",
		Description: "Describe this machine's GPUs: model, architecture, memory, clocks, power, throttling and the processes that use them.",
		Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true},
	}, hardwareArgs{}, hardwareSpec)
}

func hardwareSpec(ctx context.Context, c *call, args hardwareArgs) (result, error) {
	devices, err := gpu.List(ctx, environ.Parse(os.Environ()))
	if err != nil {
		return nil, err
	}
	hardware := hardwareResult{Count: len(devices)}
	byID := map[string]*gpuSpec{}
	for _, d := range devices {
		id := strconv.Itoa(d.Index)
		if byID[id] != nil { // a GPU of another vendor has that index
			id = d.Vendor + id
		}
		byID[id] = specOf(d)
	}
	switch id := strconv.Itoa(args.DeviceID); {
	case args.IncludeAll:
		c.warnIgnored("include_all lists every GPU", "device_id")
		hardware.GPUs = byID
	case byID[id] != nil:
		hardware.GPU = byID[id]
	case len(devices) == 0 && args.DeviceID == 0:
		hardware.GPU = specOf(gpu.Device{Vendor: "unknown"})
	default:
		return result{hardware}, fmt.Errorf("there is no GPU %s: this machine has %v", id, slices.Sorted(maps.Keys(byID)))
	}
	if len(devices) == 0 {
		c.warn("no GPU was found with nvidia-smi, amd-smi or rocm-smi")
	}
	return result{hardware}, nil
}

func specOf(d gpu.Device) *gpuSpec {
	spec := &gpuSpec{
		Vendor: strings.ToUpper(d.Vendor), Arch: nilIfZero(d.Arch), Index: d.Index, Model: nilIfZero(d.Model), Driver: nilIfZero(d.Driver),
		PowerWatts: nilIfZero(d.PowerWatts), PowerLimitWatts: nilIfZero(d.PowerLimitWatts),
		ClockMHz: nilIfZero(d.ClockMHz), MaxClockMHz: nilIfZero(d.MaxClockMHz), MemoryMHz: nilIfZero(d.MemoryClockMHz),
		TemperatureC: nilIfZero(d.TemperatureC), Throttle: d.Throttle,
	}
	if d.MemoryTotal > 0 {
		const gib = 1 << 30
		spec.MemoryTotalGiB = new(float64(d.MemoryTotal) / gib)
		spec.MemoryUsedGiB = new(float64(d.MemoryTotal-d.MemoryFree) / gib)
	}
	for _, p := range d.Processes {
		spec.Processes = append(spec.Processes, p.String())
	}
	return spec
}

func nilIfZero[T comparable](v T) *T {
	if v == *new(T) {
		return nil
	}
	return &v
}
