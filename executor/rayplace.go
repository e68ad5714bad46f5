package executor

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/org/magpie-action/internal/config"
	"github.com/org/magpie-action/internal/ray"
	"github.com/org/magpie-action/internal/sleep"
	"github.com/org/magpie-action/internal/usage"
	"github.com/org/magpie-action/internal/worker"
)

// demandOf works out what a task needs of a node.
func demandOf(task *worker.Task, p config.Placement) (ray.Demand, error) {
	d := ray.Demand{Exclusive: p.Exclusive}
	d.CPUs, d.Selector, d.Custom = 1, p.LabelSelector, map[string]float64{}
	if p.CPUs != nil {
		// A job that asks for nothing at all is put on the head.
		d.CPUs = max(*p.CPUs, ray.Trace)
	}
	for _, k := range task.Kernels {
		for _, entry := range []*config.Kernel{&k.Base, k.Head} {
			if entry == nil {
				continue
			}
			if entry.OnGPU() {
				d.GPUs = max(1, float64(serverGPUs(task)))
			}
			if p.CPUs != nil && !p.Exclusive && float64(entry.CPUs) > d.CPUs {
				return d, usage.Errorf("kernel %q is pinned to %d CPUs, and ray_config reserves %g: raise entrypoint_num_cpus or leave it out", entry.ID, entry.CPUs, *p.CPUs)
			}
			d.CPUs = max(d.CPUs, float64(entry.CPUs))
		}
	}
	if p.GPUs != nil {
		if *p.GPUs > 1 && *p.GPUs != math.Trunc(*p.GPUs) {
			return d, usage.Errorf("entrypoint_num_gpus is %g: above 1, Ray takes whole numbers only", *p.GPUs)
		}
		d.PreferGPUNode = *p.GPUs == 0
		d.NeedGPUNode = d.PreferGPUNode && d.GPUs > 0
		if d.GPUs = *p.GPUs; d.GPUs > 0 {
			// Ray hides the GPUs that are not reserved, and a server needs all of its own.
			d.GPUs = max(d.GPUs, float64(serverGPUs(task)))
		}
	}

	maps.Copy(d.Custom, p.Resources)
	for _, name := range []string{"CPU", "GPU"} {
		if _, ok := d.Custom[name]; ok {
			return d, usage.Errorf("entrypoint_resources holds %s, which Ray refuses: use entrypoint_num_cpus or entrypoint_num_gpus", name)
		}
	}
	if p.AcceleratorType != "" {
		d.Custom["accelerator_type:"+p.AcceleratorType] = ray.Trace
	}
	return d, nil
}

// serverGPUs returns the most GPUs that one of the task's servers takes.
func serverGPUs(task *worker.Task) (most int) {
	for _, k := range task.Kernels {
		for _, entry := range []*config.Kernel{&k.Base, k.Head} {
			if entry != nil && entry.Serving != nil {
				most = max(most, entry.Serving.GPUs)
			}
		}
	}
	return most
}

// spanNodes gives up the reservation for a server that is too large for any
// node. Such a server asks Ray for its GPUs itself, and must find them free.
func (t *rayTask) spanNodes(nodes []ray.Node) {
	one := t.demand
	one.GPUs, one.Exclusive, one.NeedGPUNode = 0, false, true
	t.nodeGPUs = t.cfg.GPUsPerNode
	if fit := one.Candidates(nodes); len(fit) > 0 {
		t.nodeGPUs = 0
		for _, n := range fit {
			t.nodeGPUs = max(t.nodeGPUs, int(n.Resources["GPU"]))
		}
	}
	if t.nodeGPUs > 0 && serverGPUs(t.task) > t.nodeGPUs {
		t.demand, t.demand.PreferGPUNode = one, true
	}
}

// place returns what to ask Ray for, once the nodes that it depends on are up.
func (t *rayTask) place(ctx context.Context, client *ray.Client) (ray.Resources, error) {
	var scout *rayJob
	for last := ""; ; {
		nodes, err := client.Nodes(ctx)
		t.spanNodes(nodes)
		resources, ok := t.preferring(nodes).Place(nodes, client.Version)
		enough := ray.Workers(nodes) >= t.cfg.WaitForNodes
		if ok && enough && (err == nil || errors.Is(err, ray.ErrNodesHidden)) {
			return resources, nil
		}
		if err != nil {
			return resources, err
		}

		reason := fmt.Sprintf("%d workers, of which %d are alive", t.cfg.WaitForNodes, ray.Workers(nodes))
		if enough {
			reason = fmt.Sprintf("%v: %s", t.demand, t.demand.Outlook(nodes))
		}
		if err := t.waiting(reason, &last); err != nil {
			return resources, err
		}
		if enough && scout == nil {
			// An autoscaler adds a node only for a job that is waiting.
			scout = &rayJob{client: client, id: t.nextJobID(), progress: func(worker.Event) {}}
			defer scout.cancel(ctx)
			if err := submit(ctx, client, &ray.Submission{ID: scout.id, Entrypoint: "true", Resources: t.demand.Scout(client.Version)}); err != nil {
				return resources, err
			}
		}
		if err := sleep.For(ctx, time.Second); err != nil {
			return resources, err
		}
	}
}

// pinPatience is how long a job waits for its preferred node before it takes any.
const pinPatience = 30 * time.Second

// preferring returns the demand, pinned to the preferred node for the task's
// first job alone, so that a node which dies or fills up costs no more than a wait.
func (t *rayTask) preferring(nodes []ray.Node) ray.Demand {
	d, ip := t.demand, t.cfg.Placement.PreferNode
	t.pinned = t.jobs == 0 && slices.ContainsFunc(d.Candidates(nodes), func(n ray.Node) bool { return n.IP == ip })
	if t.pinned {
		d.Custom = maps.Clone(d.Custom)
		d.Custom["node:"+ip] = ray.Trace
	}
	return d
}

// awaitStart returns once the job has left the queue, and meanwhile says what
// it waits for. Ray itself does not tell a busy cluster from an unfit one.
func (t *rayTask) awaitStart(ctx context.Context, job *rayJob) error {
	const quiet, every = 3 * time.Second, 10 * time.Second
	began, last := time.Now(), ""
	for next := began.Add(quiet); ; {
		if record, err := job.status(ctx); err != nil || record.Status != ray.Pending {
			return err
		}
		if t.pinned && time.Since(began) > pinPatience {
			return errNeverPlaced
		}
		if now := time.Now(); now.After(next) || now.After(t.startBy) {
			next = now.Add(every)
			reason := t.demand.String()
			if nodes, err := job.client.Nodes(ctx); err == nil {
				reason += ": " + t.demand.Outlook(nodes)
			}
			if err := t.waiting(reason, &last); err != nil {
				return err
			}
		}
		if err := sleep.For(ctx, pollInterval(began)); err != nil {
			return err
		}
	}
}

// waiting reports each new reason for waiting, and fails once time is up.
func (t *rayTask) waiting(reason string, last *string) error {
	if time.Now().After(t.startBy) {
		return fmt.Errorf("gave up after %v of waiting for %s; ask for less in ray_config, add a node, or raise its start_timeout", t.startTimeout(), reason)
	}
	if reason != *last {
		*last = reason
		t.progress(worker.Event{Stage: worker.StageQueue, Text: "waiting for " + reason})
	}
	return nil
}
