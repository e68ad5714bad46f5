package gate

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/org/magpie-action/internal/config"
	"github.com/org/magpie-action/internal/environ"
	"github.com/org/magpie-action/internal/usage"
	"github.com/org/magpie-action/internal/worker"
)

// addServerMounts shows a container the files of this machine that a serving
// benchmark needs: the model cache, a model on disk, and InferenceX's scripts.
func (c *change) addServerMounts(container *config.Container, k config.Kernel) error {
	s := k.Serving
	host := environ.Parse(os.Environ()).Clean(c.policy.PassEnv)
	env := host.Overlay(k.Env)
	cache, err := makeModelCache(env.Expand(cmp.Or(s.Place.HFCachePath, host["HF_HOME"], "~/.cache/huggingface")), host["HOME"])
	if err != nil {
		return err
	}
	container.Mounts = []string{cache}
	container.Env = map[string]string{"HF_HOME": cache}
	for _, name := range environ.Mentions(s.Model + " " + s.InferenceX) {
		if value, set := host[name]; set && name != "HF_HOME" && name != "HOME" {
			container.Env[name] = value // so that the path is the same inside
		}
	}
	if model := env.Expand(s.Model); filepath.IsAbs(model) {
		if _, err := os.Stat(model); err == nil { // or else it is the image's own
			container.Mounts = append(container.Mounts, model+":"+model+":ro")
		}
	}
	if s.Script == "" {
		return nil
	}
	if scripts := cmp.Or(env.Expand(s.InferenceX), env[config.InferenceXVar]); filepath.IsAbs(scripts) {
		container.Mounts = append(container.Mounts, scripts)
		container.Env[config.InferenceXVar] = scripts
	}
	// InferenceX's scripts write to one fixed folder, whatever they are told.
	dir, _ := filepath.Abs(c.Dir)
	if c.Results != "" && dir != config.ScriptResults {
		container.Mounts = append(container.Mounts, c.Results+":"+config.ScriptResults)
	}
	return nil
}

// makeModelCache makes the folder that saves each run from downloading its model
// again, and returns its full path.
func makeModelCache(path, home string) (string, error) {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		path = filepath.Join(home, rest)
	}
	if !filepath.IsAbs(path) {
		return "", usage.Errorf("hf_cache_path is %q: give a full path", path)
	}
	if err := os.MkdirAll(path, 0o777); err != nil {
		return "", usage.Errorf("hf_cache_path: %w", err)
	}
	return path, nil
}

// foldersOutside lists the working folders on this machine that the task's own
// does not hold, for a container to mount too.
func foldersOutside(task *worker.Task) (dirs []string) {
	for _, k := range task.Kernels {
		dir := environ.Env(task.Head.Env).With(map[string]string{"MAGPIE_ROOT": task.Checkout}).Expand(k.Head.WorkingDir)
		if !filepath.IsAbs(dir) {
			dir = filepath.Join(task.Checkout, dir)
		}
		rel, _ := filepath.Rel(task.Checkout, dir)
		if info, err := os.Stat(dir); err == nil && info.IsDir() && !filepath.IsLocal(rel) && !slices.Contains(dirs, dir) {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}
