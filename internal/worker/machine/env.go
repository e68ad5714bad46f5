package machine

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/org/magpie-action/internal/environ"
	"github.com/org/magpie-action/internal/usage"
	"github.com/org/magpie-action/internal/worker"
	"github.com/org/magpie-action/internal/worker/workspace"
)

// commandEnv returns what the task's commands may see of this process's environment,
// with the caller's variables that they name.
func commandEnv(task *worker.Task) (environ.Env, error) {
	own := environ.Parse(os.Environ())
	named, err := own.With(task.Variables.Values).Named(task.Variables.Named, task.PassEnv)
	if err != nil {
		return nil, err
	}
	env := own.Clean(task.PassEnv).Isolate(task.PassEnv)
	wanted := named.With(task.Variables.Values)
	isolated := wanted.Isolate(task.PassEnv)
	for name, value := range wanted {
		_, set := env[name]
		_, mayBeShared := isolated[name]
		switch isPath := filepath.IsAbs(value); {
		case isPath && set: // this machine's own stays
		case !isPath || mayBeShared || task.InPlace || task.Analysis.Roam:
			env[name] = value
		case slices.Contains(task.Variables.Named, name):
			return nil, usage.Errorf("the config names $%s, a folder that both sides would share: set it in env to one under ${MAGPIE_CACHE}, or add it to pass_env", name)
		}
	}
	cache, _, err := workspace.Folders(os.Getenv)
	if err != nil {
		return nil, err
	}
	return env.WithoutLogins(task.PassEnv, filepath.Join(cache, "without-logins"))
}
