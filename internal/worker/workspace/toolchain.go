package workspace

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/org/magpie-action/internal/environ"
	"github.com/org/magpie-action/internal/glob"
)

// tools are the programs whose upgrade changes what a build makes.
var tools = []string{
	"cc", "c++", "gcc", "g++", "clang", "clang++", "gfortran", "as", "ld",
	"nvcc", "ptxas", "hipcc", "amdclang++", "go", "rustc", "python3", "cmake",
}

// toolFiles change when a driver, a GPU toolkit or a system library does.
var toolFiles = []string{"/etc/ld.so.cache", "/opt/rocm/.info/version", "/usr/local/cuda/version.json"}

// Toolchain returns a digest that changes with the compilers that env reaches,
// with the further programs named, or with env itself. It runs no program. Installing any program in a folder of
// PATH changes it too, which errs on the side of building again.
func Toolchain(env environ.Env, programs ...string) string {
	paths := append(filepath.SplitList(env["PATH"]), toolFiles...)
	for _, tool := range slices.Concat(tools, programs, []string{env["CC"], env["CXX"], env["CUDACXX"]}) {
		paths = append(paths, env.LookPath(tool, "/"))
	}
	var states []string
	for _, p := range paths {
		if info, err := os.Stat(p); err == nil && filepath.IsAbs(p) {
			states = append(states, fmt.Sprint(p, " ", info.Size(), " ", info.ModTime().UnixNano()))
		}
	}
	driver, _ := os.ReadFile("/proc/driver/nvidia/version")
	return Digest(states, driver, env.Stable())
}

// buildFiles hold the options and the flags of a build.
var buildFiles = []string{
	"CMakeLists.txt", "*.cmake", "CMake*Presets.json", "*akefile", "*.mk", "meson.build", "meson*options*",
	"configure*", "setup.py", "setup.cfg", "pyproject.toml",
}

func isBuildFile(name string) bool { return glob.AnyName(buildFiles, path.Base(name)) }
