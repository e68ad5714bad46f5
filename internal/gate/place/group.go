package place

import (
	"reflect"
	"slices"

	"github.com/org/magpie-action/executor"
	"github.com/org/magpie-action/internal/worker"
)

// A Part is some of a task's kernels, and where they run.
type Part struct {
	Kernels []worker.Kernel
	Options executor.Options
	// ServerGPUs is the most GPUs that one of its servers takes, or zero.
	ServerGPUs int
}

// Group joins the parts that run in the same place, so that they share their
// builds. On Ray, parts that need different numbers of GPUs stay apart, so that a
// server's GPUs do not stand idle while kernels are measured.
func Group(parts []Part) []Part {
	var groups []Part
	for _, p := range parts {
		i := slices.IndexFunc(groups, func(g Part) bool {
			return reflect.DeepEqual(g.Options, p.Options) && (p.Options.Ray == nil || g.ServerGPUs == p.ServerGPUs)
		})
		if i < 0 {
			i = len(groups)
			groups = append(groups, Part{Options: p.Options})
		}
		groups[i].Kernels = append(groups[i].Kernels, p.Kernels...)
		groups[i].ServerGPUs = max(groups[i].ServerGPUs, p.ServerGPUs)
	}
	return groups
}
