package gpu

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
)

// rocmSMI serves where amd-smi is missing. It does not tell of throttling.
type rocmSMI struct{ tool }

func (r rocmSMI) list(ctx context.Context) ([]Device, error) {
	value, err := r.json(ctx, "--showproductname", "--showuniqueid", "--showdriverversion", "--showmeminfo", "vram",
		"--showclocks", "--showpower", "--showmaxpower", "--showtemp", "--showuse", "--json")
	var devices []Device
	nodes := map[int]string{}
	for key, card := range value.Map() {
		if slot, err := strconv.Atoi(strings.TrimPrefix(key, "card")); err == nil && slot >= 0 {
			d := rocmDevice(card)
			d.Index = slot
			d.slot = slot
			d.Driver = pick(value, "system.Driver version")
			devices = append(devices, d)
			nodes[slot] = pick(card, "Node ID")
		}
	}
	if len(devices) == 0 {
		return nil, err
	}
	slices.SortFunc(devices, func(a, b Device) int { return a.slot - b.slot })
	numberByNode(devices, nodes)
	// This table has no JSON form.
	users, _ := r.run(ctx, "--showpidgpus")
	for _, m := range regexp.MustCompile(`PID (\d+) is using \d+ DRM device\(s\):\s*\n([\d ]+)`).FindAllStringSubmatch(users, -1) {
		pid := int(number(m[1]))
		for slot := range strings.FieldsSeq(m[2]) {
			if d := bySlot(devices, int(number(slot))); d != nil && pid > 0 {
				d.Processes = append(d.Processes, Process{PID: pid})
			}
		}
	}
	return devices, nil
}

func (r rocmSMI) refresh(ctx context.Context, devices []Device) ([]Device, error) {
	all, err := r.list(ctx)
	return slices.DeleteFunc(all, func(d Device) bool { return bySlot(devices, d.slot) == nil }), err
}

func rocmDevice(card gjson.Result) Device {
	// The keys' capitals vary between versions.
	f := map[string]string{}
	for key, value := range card.Map() {
		f[strings.ToLower(key)] = known(value.String())
	}
	d := Device{
		Vendor: AMD, Model: cmp.Or(f["card series"], f["card model"], "AMD GPU"), Arch: gfxName(f["gfx version"]),
		MemoryTotal: int64(number(f["vram total memory (b)"])),
		ClockMHz:    number(f["sclk clock speed:"]), MemoryClockMHz: number(f["mclk clock speed:"]),
		PowerWatts:      number(cmp.Or(f["current socket graphics package power (w)"], f["average graphics package power (w)"])),
		PowerLimitWatts: number(f["max graphics package power (w)"]),
		TemperatureC:    number(cmp.Or(f["temperature (sensor junction) (c)"], f["temperature (sensor edge) (c)"])),
		Utilization:     reading(f["gpu use (%)"]),
	}
	d.MemoryFree = max(d.MemoryTotal-int64(number(f["vram total used memory (b)"])), 0)
	if id, ok := strings.CutPrefix(f["unique id"], "0x"); ok {
		d.UUID = "GPU-" + strings.Repeat("0", max(16-len(id), 0)) + id
	}
	return d
}
