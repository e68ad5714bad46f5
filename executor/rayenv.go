package executor

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/org/magpie-action/internal/config"
	"github.com/org/magpie-action/internal/environ"
)

// defaultSharedStorage is where AMD's Magpie looks for it.
const defaultSharedStorage = "/shared_nfs/magpie"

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
// It returns the shared storage, or "" if this node has none.
func (s *raySpec) applyEnv() (shared string) {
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

	shared = cmp.Or(s.SharedStorage, defaultSharedStorage)
	if info, err := os.Stat(shared); err != nil || !info.IsDir() {
		return ""
	}
	if os.Getenv("HF_HOME") == "" {
		os.Setenv("HF_HOME", filepath.Join(shared, "hf_cache"))
	}
	if os.Getenv("TRANSFORMERS_CACHE") == "" {
		os.Setenv("TRANSFORMERS_CACHE", filepath.Join(os.Getenv("HF_HOME"), "hub"))
	}
	if info, err := os.Stat(filepath.Join(shared, "InferenceX")); err == nil && info.IsDir() && os.Getenv(config.InferenceXVar) == "" {
		os.Setenv(config.InferenceXVar, filepath.Join(shared, "InferenceX"))
	}
	return shared
}

// resultsDir returns the task's folder on the shared storage, or "" if it can have none.
func (s *raySpec) resultsDir(shared string) string {
	dir := filepath.Join(shared, "results", s.TaskID)
	if shared == "" || os.MkdirAll(dir, 0o777) != nil {
		return ""
	}
	return dir
}

// keepResult leaves a copy of what was measured on the shared storage. Its
// error is a warning, since the result has another way home.
func (s *raySpec) keepResult(shared string, o outcome) error {
	if shared == "" {
		if s.SharedStorage == "" {
			return nil
		}
		return fmt.Errorf("shared_storage_path %s is not a folder on the node, so the model cache and the results were not kept there", s.SharedStorage)
	}
	dir := filepath.Join(shared, "results", s.TaskID)
	data, err := json.Marshal(o.Report)
	if err == nil {
		err = os.MkdirAll(dir, 0o777)
	}
	if err == nil {
		err = os.WriteFile(filepath.Join(dir, "measurements.json"), data, 0o666)
	}
	if err != nil {
		return fmt.Errorf("the results were not kept on the shared storage: %w", err)
	}
	return nil
}
