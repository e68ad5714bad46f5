package config

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestDeviceProblems(t *testing.T) {
	for entry, want := range map[string]string{
		`type: cuda, bench_command: x, arch: "90"`:                      "such as gfx942 or sm_90",
		`type: cuda, bench_command: x, arch: "sm_80,sm_90"`:             "several as a list",
		`type: cuda, bench_command: x, arch: gfx942`:                    "another vendor's GPU",
		`type: cpu, bench_format: resources`:                            "type must be hip or cuda",
		`bench_format: resources, bench_output: k.o`:                    "name the built files in device_code",
		`bench_command: x, compile_command: make, arch: gfx942`:         "arch has no effect beside compile_command",
		`type: triton, bench_command: x, device_code: "*.so"`:           "device_code has no effect",
		`bench_format: resources, arch: [gfx90a:xnack+, gfx11-generic]`: "[] <nil>",
	} {
		f, err := Parse("m.yaml", []byte("kernel: {"+entry+"}"))
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprint(f.Warnings, " ", err)
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %q", entry, got, want)
		}
	}
}

func TestChangedArch(t *testing.T) {
	parse := func(arch string) *File {
		f, err := Parse("m.yaml", []byte("compiling: {enable_default_compile: true, arch: "+arch+"}\nkernel: {bench_format: resources}"))
		if err != nil {
			t.Fatal(err)
		}
		return f
	}
	before := parse("[gfx90a, gfx942]")
	if got := ChangedKeys(before, parse("[gfx942, gfx90a]"), "kernel"); got != nil {
		t.Errorf("another order changed %v", got)
	}
	if got := ChangedKeys(before, parse("gfx942"), "kernel"); !slices.Equal(got, []string{"arch"}) {
		t.Errorf("got %v", got)
	}
}
