// Package machine describes the machine that a worker runs on.
package machine

import (
	"context"
	"os"
	"runtime"

	"github.com/org/magpie-action/internal/environ"
	"github.com/org/magpie-action/internal/worker/machine/gpu"
	"github.com/org/magpie-action/report"
)

// Describe returns this machine as a command with env would find it. It looks
// for GPUs only if asked, because that can take a second.
func Describe(ctx context.Context, env environ.Env, withGPUs bool) report.Node {
	n := report.Node{Platform: runtime.GOOS + "/" + runtime.GOARCH, CPU: cpuModel(), CPUs: runtime.NumCPU()}
	n.Host, _ = os.Hostname()
	for _, name := range append([]string{"OMP_NUM_THREADS"}, gpu.Vars()...) {
		if value, ok := env[name]; ok {
			n.Env = environ.Env(n.Env).With(map[string]string{name: value})
		}
	}
	if withGPUs {
		n.GPUs = gpu.Models(ctx, env)
	}
	return n
}
