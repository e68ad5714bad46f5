package modes

import (
	"context"
	"errors"

	"github.com/org/magpie-action/internal/config"
	"github.com/org/magpie-action/report"
)

// withDefaultCompile returns the entry, with a compile line if it is to get the default one.
func (r *run) withDefaultCompile(ctx context.Context, s *side, entry *config.Kernel) (*config.Kernel, error) {
	return entry, nil
}

func (p *planner) resourceHalf(cell []config.Binding) (*half, error) {
	return nil, errors.ErrUnsupported
}

// explainResources adds to k.info how the device functions of a kernel that moved differ.
func (r *run) explainResources(k *kernel, cases []report.Case) {}

// watchGPUs samples the devices until done is called, and then adds what it saw to r.node and the warnings.
func (r *run) watchGPUs(ctx context.Context) (done func()) { return func() {} }
