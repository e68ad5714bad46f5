package machine

import (
	"context"
	"os"
	"runtime"

	"github.com/org/magpie-action/internal/environ"
	"github.com/org/magpie-action/internal/worker"
	"github.com/org/magpie-action/internal/worker/machine/gpu"
	"github.com/org/magpie-action/report"
)

// Describe fills in m.Node. It looks for GPUs only if one of the kernels is for
// a GPU, because that can take a second.
func (m *Machine) Describe(ctx context.Context, kernels []worker.Kernel) {
	n := report.Node{Platform: runtime.GOOS + "/" + runtime.GOARCH, CPU: cpuModel(), CPUs: runtime.NumCPU()}
	n.Host, _ = os.Hostname()
	for _, name := range append([]string{"OMP_NUM_THREADS"}, gpu.Vars()...) {
		if value, ok := m.Env[name]; ok {
			n.Env = environ.Env(n.Env).With(map[string]string{name: value})
		}
	}
	if anyOnGPU(kernels) {
		n.GPUs = gpu.Models(ctx, m.Env)
	}
	m.Node = n
}
