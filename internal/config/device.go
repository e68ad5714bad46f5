package config

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/org/magpie-action/internal/read/harness"
)

// Device says how a HIP or CUDA kernel is compiled by default, and where its
// device code is found.
type Device struct {
	Compiling `key:"*"`
	// Code holds globs, from WorkingDir, of the built files to read. With none
	// the worker looks for them.
	Code []string `json:",omitempty" key:"device_code"`
}

// Compiling is the block of that name, which serves every kernel of a file.
type Compiling struct {
	// Default is enable_default_compile, and is nil where it is left open.
	Default *bool `json:",omitempty" key:"compiling.enable_default_compile"`
	// Arch may hold both vendors' architectures. With none of a kernel's own
	// vendor, that of the worker's GPU is used.
	Arch []string `json:",omitempty"`
}

const maxArchs = 32

func (d *Device) fields() fields {
	return fields{
		// An architecture serves nothing but the default line, and so asks for it.
		"arch":        func(v value) { d.Arch, d.Default = readArchs(v), new(true) },
		"device_code": set(&d.Code, listOf(value.glob)),
	}
}

func (c Compiling) isDefault() bool { return c.Default != nil && *c.Default }

// inherit fills in what the entry leaves open.
func (d *Device) inherit(c Compiling) {
	if d.Default == nil {
		d.Default = c.Default
	}
	if len(d.Arch) == 0 {
		d.Arch = c.Arch
	}
}

// CompileOnly reports whether the kernel is judged by its built files, and so needs no GPU.
func (k *Kernel) CompileOnly() bool { return k.Output.Format == harness.Resources }

// HasDeviceCode reports whether the kernel's build is to make code for a GPU.
func (k *Kernel) HasDeviceCode() bool { return k.Type == "hip" || k.Type == "cuda" }

// CompilesByDefault reports whether the kernel is to get the default compile line.
func (k *Kernel) CompilesByDefault() bool {
	return k.HasDeviceCode() && k.Serving == nil && k.Device.isDefault() && len(k.Compile)+len(k.Builds) == 0
}

// Compiler names the program of the default compile line.
func (k *Kernel) Compiler() string {
	if k.Type == "hip" {
		return "hipcc"
	}
	return "nvcc"
}

// Archs returns the configured architectures that are of the kernel's vendor.
func (k *Kernel) Archs() []string {
	return slices.DeleteFunc(slices.Clone(k.Device.Arch), func(arch string) bool {
		return strings.HasPrefix(arch, "gfx") != (k.Type == "hip")
	})
}

func readCompiling(v value) (c Compiling) {
	v.fields(fields{
		"enable_default_compile": set(&c.Default, optional(value.boolean)),
		"arch":                   set(&c.Arch, readArchs),
	})
	return c
}

var archName = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(sm_\d{2,3}[af]?|gfx([0-9a-f]{3,4}|\d+(-\d)?-generic)(:(xnack|sramecc)[+-]){0,2})$`)
})

func readArchs(v value) []string {
	archs := listOf(func(v value) string {
		arch := v.trimmed()
		if !archName().MatchString(arch) && !v.isMap() && !v.isList() {
			v.invalid("write it as the compiler does, such as gfx942 or sm_90, and several as a list")
		}
		return arch
	})(v)
	if len(archs) > maxArchs {
		v.errorf("arch has more entries than the limit of %d: list fewer", maxArchs)
	}
	return slices.Compact(slices.Sorted(slices.Values(archs)))
}

// checkDevice reports keys that contradict the kernel's type or one another.
func checkDevice(got map[string]value, k Kernel) {
	if !k.HasDeviceCode() {
		if k.CompileOnly() {
			got["bench_format"].errorf("bench_format: resources reads device code, so type must be hip or cuda")
		}
		for _, key := range []string{"arch", "device_code"} {
			if v, ok := got[key]; ok {
				v.warnf("%s has no effect unless type is hip or cuda", key)
			}
		}
		return
	}
	switch v, ok := got["arch"]; {
	case !ok:
	case !k.CompilesByDefault():
		v.warnf("arch has no effect beside compile_command or build: name the architecture in that command")
	case len(k.Archs()) < len(k.Device.Arch) && !slices.ContainsFunc(k.Device.Arch, func(a string) bool { return !archName().MatchString(a) }):
		v.errorf("arch names another vendor's GPU than type %s is for: hip takes gfx names, and cuda sm_ names", k.Type)
	}
	if k.CompileOnly() && k.BenchOutput != "" {
		got["bench_output"].errorf("bench_output has no effect with bench_format: resources: name the built files in device_code")
	}
}
