package job

import (
	"context"
	"slices"

	"github.com/org/magpie-action/internal/ray"
	"github.com/org/magpie-action/internal/worker"
)

// Survey says what the cluster has for the task, without submitting anything.
func (e *Executor) Survey(ctx context.Context, task *worker.Task, progress func(worker.Event)) (s ray.Survey, err error) {
	s.Endpoint = e.endpoint
	if s.Demand, err = demandOf(task, e.cfg.Placement); err != nil {
		return s, err
	}
	client, err := e.dial(ctx, progress)
	if err != nil {
		return s, err
	}
	defer client.Close()
	s.Version = client.Version
	if s.Nodes, err = client.Nodes(ctx); err != nil {
		return s, err
	}
	// Ray does not list a node's free resources, so one job makes it busy.
	s.Idle = s.Demand.Candidates(s.Nodes)
	err = client.Jobs(ctx, func(j *ray.Job) {
		if j.Status == ray.Running {
			s.Idle = slices.DeleteFunc(s.Idle, func(n ray.Node) bool { return n.ID == j.NodeID })
		}
	})
	return s, err
}
