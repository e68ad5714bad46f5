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

func addHardwareTool(s *mcp.Server) {
	addTool(s, &mcp.Tool{
		Name:        "hardware_spec",
		Description: "Describe this machine's GPUs: model, architecture, memory, clocks, power, throttling and the processes that use them.",
		Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true},
	}, hardwareArgs{}, hardwareSpec)
}

func hardwareSpec(ctx context.Context, c *call, args hardwareArgs) (object, error) {
	devices, err := gpu.List(ctx, environ.Parse(os.Environ()))
	if err != nil {
		return nil, err
	}
	result, byID := object{"gpu_count": len(devices)}, object{}
	for _, d := range devices {
		id := strconv.Itoa(d.Index)
		if byID[id] != nil { // another vendor's
			id = d.Vendor + id
		}
		byID[id] = describe(d)
	}
	switch id := strconv.Itoa(args.DeviceID); {
	case args.IncludeAll:
		c.unused("include_all lists every GPU", "device_id")
		result["gpus"] = byID
	case byID[id] != nil:
		result["gpu"] = byID[id]
	case len(devices) == 0 && args.DeviceID == 0:
		result["gpu"] = describe(gpu.Device{Vendor: "unknown"})
	default:
		return result, fmt.Errorf("there is no GPU %s: this machine has %v", id, slices.Sorted(maps.Keys(byID)))
	}
	if len(devices) == 0 {
		c.warnings = append(c.warnings, "no GPU was found with nvidia-smi, amd-smi or rocm-smi")
	}
	return result, nil
}

// describe uses the keys of AMD's Magpie, with null for what is not known.
func describe(d gpu.Device) object {
	const gib = 1 << 30
	var used any
	if d.MemoryTotal > 0 {
		used = float64(d.MemoryTotal-d.MemoryFree) / gib
	}
	var processes []string
	for _, p := range d.Processes {
		processes = append(processes, p.String())
	}
	return object{
		"vendor": strings.ToUpper(d.Vendor), "architecture": known(d.Arch), "device_id": d.Index, "device_name": known(d.Model),
		"power_current_watts": known(d.PowerWatts), "power_limit_watts": known(d.PowerLimitWatts), "power_max_watts": nil,
		"gpu_clock_current": known(d.ClockMHz), "gpu_clock_max": known(d.MaxClockMHz),
		"mem_clock_current": known(d.MemoryClockMHz), "mem_clock_max": nil, "temperature": known(d.TemperatureC),
		"memory_total_gb": known(float64(d.MemoryTotal) / gib), "memory_used_gb": used,
		"driver": known(d.Driver), "throttle_reasons": d.Throttle, "processes": processes,
	}
}

// known turns a zero into null.
func known[T comparable](v T) any {
	if v == *new(T) {
		return nil
	}
	return v
}
