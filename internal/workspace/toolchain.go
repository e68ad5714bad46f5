package workspace

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/org/magpie-action/internal/environ"
)

// tools are the programs whose upgrade changes what a build makes.
var tools = []string{
	"cc", "c++", "gcc", "g++", "clang", "clang++", "gfortran", "as", "ld",
	"nvcc", "ptxas", "hipcc", "amdclang++", "go", "rustc", "python3", "cmake",
}

// toolFiles change when a driver, a GPU toolkit or a system library does.
var toolFiles = []string{"/etc/ld.so.cache", "/opt/rocm/.info/version", "/usr/local/cuda/version.json"}

// Toolchain returns a digest that changes with the compilers that env reaches,
// or with env itself. It runs no program. Installing any program in a folder of
// PATH changes it too, which errs on the side of building again.
func Toolchain(env environ.Env) string {
	paths := append(filepath.SplitList(env["PATH"]), toolFiles...)
	for _, tool := range append([]string{env["CC"], env["CXX"], env["CUDACXX"]}, tools...) {
		paths = append(paths, env.LookPath(tool, "/"))
	}
	var states []string
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil && filepath.IsAbs(path) {
			states = append(states, fmt.Sprint(path, " ", info.Size(), " ", info.ModTime().UnixNano()))
		}
	}
	driver, _ := os.ReadFile("/proc/driver/nvidia/version")
	return Digest(states, driver, env.Stable())
}
