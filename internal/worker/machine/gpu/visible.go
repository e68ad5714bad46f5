package gpu

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/org/magpie-action/internal/environ"
)

const (
	rocrVar = "ROCR_VISIBLE_DEVICES"
	hipVar  = "HIP_VISIBLE_DEVICES"
	cudaVar = "CUDA_VISIBLE_DEVICES"
)

// Vars lists the variables that pick GPUs, the nearest to the hardware first.
func Vars() []string { return []string{rocrVar, hipVar, cudaVar} }

// Limit returns the indexes or UUIDs in the first of [Vars] that env sets, and
// whether it sets any.
func Limit(env environ.Env) (ids []string, limited bool) { return firstSet(env, Vars()...) }

func firstSet(env environ.Env, names ...string) (ids []string, set bool) {
	for _, name := range names {
		if value, ok := env[name]; ok {
			return strings.FieldsFunc(value, func(r rune) bool { return r == ',' || r == ' ' }), true
		}
	}
	return nil, false
}

// Visible returns the devices that a command with env would find, in its order.
func Visible(devices []Device, env environ.Env) []Device {
	nvidia := narrow(ofVendor(devices, NVIDIA), env, cudaVar)
	// HIP counts among the devices that ROCr leaves it.
	amd := narrow(narrow(ofVendor(devices, AMD), env, rocrVar), env, hipVar, cudaVar)
	return slices.Concat(nvidia, amd)
}

func ofVendor(devices []Device, vendor string) []Device {
	return slices.DeleteFunc(slices.Clone(devices), func(d Device) bool { return d.Vendor != vendor })
}

// narrow applies the first variable that is set. As in the runtimes, an entry
// that names no device ends the list.
func narrow(devices []Device, env environ.Env, names ...string) []Device {
	ids, set := firstSet(env, names...)
	if !set {
		return devices
	}
	var chosen []Device
	for _, id := range ids {
		i, err := strconv.Atoi(id)
		if err != nil {
			i = slices.IndexFunc(devices, func(d Device) bool { return d.answersTo(id) })
		}
		if i < 0 || i >= len(devices) {
			break
		}
		if !hasIndex(chosen, devices[i].Index) {
			chosen = append(chosen, devices[i])
		}
	}
	return chosen
}

func hasIndex(devices []Device, index int) bool {
	return slices.ContainsFunc(devices, func(d Device) bool { return d.Index == index })
}

// answersTo reports whether id is the device's UUID, or an instance's, or the start of one.
func (d Device) answersTo(id string) bool {
	return slices.ContainsFunc(append([]string{d.UUID}, d.Instances...), func(uuid string) bool { return strings.HasPrefix(uuid, id) })
}

// Arch returns the architecture of the first of a vendor's GPUs that a command
// with env would find, or "" if there is none.
func Arch(ctx context.Context, env environ.Env, vendor string) string {
	if info := find(env, "rocminfo"); vendor == AMD && info.path != "" {
		// It is a client of ROCr, which has already applied its own variable.
		out, _ := info.run(ctx)
		var agents []Device
		for i, m := range regexp.MustCompile(`(?m)^\s*Name:\s+(gfx[0-9a-f]+)\s*$`).FindAllStringSubmatch(out, -1) {
			agents = append(agents, Device{Index: i, Arch: m[1]})
		}
		if agents = narrow(agents, env, hipVar, cudaVar); len(agents) > 0 {
			return agents[0].Arch
		}
	}
	devices, _ := List(ctx, env)
	arch := ""
	for _, d := range ofVendor(Visible(devices, env), vendor) {
		arch = cmp.Or(arch, d.Arch)
	}
	return arch
}
