package job

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/org/magpie-action/internal/environ"
)

// takePackages returns the folders into which Ray unpacked the job's packages,
// by name. It takes them out of PYTHONPATH, where a kernel's Python would
// search them.
func takePackages() map[string]string {
	folders := map[string]string{}
	var rest []string
	for _, dir := range filepath.SplitList(os.Getenv("PYTHONPATH")) {
		if name := filepath.Base(dir); strings.HasPrefix(name, "magpie-") && filepath.Base(filepath.Dir(dir)) == "py_modules_files" {
			folders[name] = dir
		} else if dir != "" {
			rest = append(rest, dir)
		}
	}
	if len(rest) == 0 {
		os.Unsetenv("PYTHONPATH")
	} else {
		os.Setenv("PYTHONPATH", strings.Join(rest, ":"))
	}
	return folders
}

// applyEnv sets this process's environment, from which the commands' is made.
func (s *spec) applyEnv() {
	for _, name := range deviceVars {
		// Ray hides the GPUs from a job that reserves none, by an empty list.
		if s.ShowGPUs && os.Getenv(name) == "" {
			os.Unsetenv(name)
		}
	}
	env := environ.Parse(os.Environ()).Overlay(s.Env)
	for name := range s.Env {
		os.Setenv(name, env[name])
	}
}
