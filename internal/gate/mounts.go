package gate

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"

	"github.com/org/magpie-action/internal/config"
	"github.com/org/magpie-action/internal/environ"
	"github.com/org/magpie-action/internal/worker"
)

// addServerMounts shows a container the files of this machine that a serving
// benchmark needs: the model cache, a model on disk, and InferenceX's scripts. k is
// the policy's entry.
func (c *change) addServerMounts(container *config.Container, k, head config.Kernel) error {
	s := k.Serving
	host := environ.Parse(os.Environ()).Clean(c.policy.PassEnv)
	env := host.Overlay(k.Env)
	container.Env = map[string]string{}
	if err := c.addModelCache(container, host, k, head); err != nil {
		return err
	}
	for _, name := range environ.Mentions(s.Model + " " + s.InferenceX) {
		if value, set := host[name]; set && name != "HF_HOME" && name != "HOME" {
			container.Env[name] = value // so that the path is the same inside
		}
	}
	if model := env.Expand(s.Model); filepath.IsAbs(model) {
		if _, err := os.Stat(model); err == nil { // or else it is the image's own
			container.Mounts = append(container.Mounts, readOnly(model))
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
