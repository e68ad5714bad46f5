package gpu

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const (
	// Driver 535 renamed the throttle reasons.
	eventReasons    = "clocks_event_reasons.active"
	throttleReasons = "clocks_throttle_reasons.active"
)

// nvidiaReasons gives the bits of NVML's mask of clock events.
var nvidiaReasons = []struct {
	mask   uint64
	reason string
}{{0x4, powerCap}, {0x8, hardware}, {0x10, syncBoost}, {0x20 | 0x40, thermal}, {0x80, powerBrake}}

type nvidiaSMI struct {
	tool
	// fields loses those that this driver refuses. The name is last, as it may hold a comma.
	fields []string
}

func newNvidiaSMI(t tool) *nvidiaSMI {
	return &nvidiaSMI{t, []string{
		"index", "uuid", "driver_version", "compute_cap", "mig.mode.current", "memory.total", "memory.free",
		"clocks.sm", "clocks.max.sm", "clocks.mem", "power.draw", "power.limit", "temperature.gpu", "utilization.gpu",
		eventReasons, "name",
	}}
}

func (n *nvidiaSMI) list(ctx context.Context) ([]Device, error) {
	devices, err := n.query(ctx)
	if slices.ContainsFunc(devices, func(d Device) bool { return d.MIG }) {
		listing, _ := n.run(ctx, "-L")
		addInstances(devices, listing)
	}
	return devices, err
}

func (n *nvidiaSMI) refresh(ctx context.Context, devices []Device) ([]Device, error) {
	all, err := n.query(ctx)
	return slices.DeleteFunc(all, func(d Device) bool { return bySlot(devices, d.slot) == nil }), err
}

func (n *nvidiaSMI) query(ctx context.Context) ([]Device, error) {
	out, err := n.run(ctx, "--query-gpu="+strings.Join(n.fields, ","), "--format=csv,noheader,nounits")
	if err != nil && n.giveUpField(err.Error()) {
		return n.query(ctx)
	}
	var devices []Device
	for line := range strings.Lines(out) {
		if d, ok := n.device(line); ok {
			devices = append(devices, d)
		}
	}
	switch {
	case len(devices) > 0:
		apps, _ := n.run(ctx, "--query-compute-apps=gpu_uuid,pid,used_memory,process_name", "--format=csv,noheader,nounits")
		addApps(devices, apps)
		return devices, nil
	case strings.Contains(out, "No devices were found"):
		return nil, nil
	case err == nil && strings.TrimSpace(out) != "":
		err = fmt.Errorf("nvidia-smi answered in a form that is not known: %.200q", out)
	}
	return nil, err
}

// giveUpField drops or renames the field that a message refuses, if there is one.
func (n *nvidiaSMI) giveUpField(message string) bool {
	i := slices.IndexFunc(n.fields, func(f string) bool { return strings.Contains(message, `"`+f+`" is not a valid field`) })
	switch {
	case i < 0:
	case n.fields[i] == eventReasons:
		n.fields[i] = throttleReasons
	default:
		n.fields = slices.Delete(n.fields, i, i+1)
	}
	return i >= 0
}

func (n *nvidiaSMI) device(line string) (Device, bool) {
	cells := strings.SplitN(line, ",", len(n.fields))
	if len(cells) != len(n.fields) {
		return Device{}, false
	}
	f := map[string]string{}
	for i, name := range n.fields {
		f[name] = known(cells[i])
	}
	index, err := strconv.Atoi(f["index"])
	d := Device{
		Index: index, slot: index, UUID: f["uuid"], Vendor: NVIDIA, Model: f["name"], Driver: f["driver_version"],
		MIG:         f["mig.mode.current"] == "Enabled",
		MemoryTotal: int64(number(f["memory.total"])) * mebibyte, MemoryFree: int64(number(f["memory.free"])) * mebibyte,
		ClockMHz: number(f["clocks.sm"]), MaxClockMHz: number(f["clocks.max.sm"]), MemoryClockMHz: number(f["clocks.mem"]),
		PowerWatts: number(f["power.draw"]), PowerLimitWatts: number(f["power.limit"]),
		TemperatureC: number(f["temperature.gpu"]), Utilization: reading(f["utilization.gpu"]),
	}
	if number(f["compute_cap"]) > 0 {
		d.Arch = "sm_" + strings.ReplaceAll(f["compute_cap"], ".", "")
	}
	mask, _ := strconv.ParseUint(f[eventReasons]+f[throttleReasons], 0, 64)
	for _, r := range nvidiaReasons {
		if mask&r.mask != 0 {
			d.Throttle = append(d.Throttle, r.reason)
		}
	}
	return d, err == nil && index >= 0
}

func addApps(devices []Device, apps string) {
	for line := range strings.Lines(apps) {
		cells := strings.SplitN(line, ",", 4)
		i := slices.IndexFunc(devices, func(d Device) bool { return d.UUID == cells[0] })
		if len(cells) < 4 || i < 0 {
			continue
		}
		p := Process{PID: int(number(cells[1])), Memory: int64(number(cells[2])) * mebibyte, Name: known(cells[3])}
		// The MPS server stays between its clients, and computes nothing itself.
		if p.PID > 0 && !strings.HasSuffix(p.Name, "nvidia-cuda-mps-server") {
			devices[i].Processes = append(devices[i].Processes, p)
		}
	}
}

// addInstances reads nvidia-smi -L, which lists each device's instances under it.
func addInstances(devices []Device, listing string) {
	parent := -1
	for _, m := range regexp.MustCompile(`\(UUID: ([^)]+)\)`).FindAllStringSubmatch(listing, -1) {
		if !strings.HasPrefix(m[1], "MIG-") {
			parent = slices.IndexFunc(devices, func(d Device) bool { return d.UUID == m[1] })
		} else if parent >= 0 {
			devices[parent].Instances = append(devices[parent].Instances, m[1])
		}
	}
}

func bySlot(devices []Device, slot int) *Device {
	if i := slices.IndexFunc(devices, func(d Device) bool { return d.slot == slot }); i >= 0 {
		return &devices[i]
	}
	return nil
}
