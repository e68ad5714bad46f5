package workspace

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/org/magpie-action/internal/environ"
)

// installed holds paths that change when a driver, a GPU toolkit or a system
// library is installed, which a build may find without having named it before.
var installed = []string{"/etc/ld.so.cache", "/opt/rocm/.info/version", "/usr/local/cuda/version.json", "/usr/include", "/usr/local/include"}

// toolchain returns a digest that changes when a program, a library or a Python
// package is installed where env reaches it, or with the variables that bear on
// any build. It runs no program.
func toolchain(env environ.Env, given []string) string {
	paths := slices.Clone(installed)
	for _, dir := range filepath.SplitList(env["PATH"]) {
		packages, _ := filepath.Glob(filepath.Join(dir, "../lib/python3*/*-packages"))
		paths = append(append(paths, dir), packages...)
	}
	var states []string
	for _, p := range paths {
		if info, err := os.Stat(p); err == nil && filepath.IsAbs(p) {
			states = append(states, fmt.Sprint(p, " ", info.Size(), " ", info.ModTime().UnixNano()))
		}
	}
	settings := env.ForTools()
	for _, name := range given {
		settings[name] = env[name]
	}
	driver, _ := os.ReadFile("/proc/driver/nvidia/version")
	return Digest(states, driver, settings)
}
