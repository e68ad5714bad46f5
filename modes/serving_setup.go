package modes

import (
	"context"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/org/magpie-action/internal/config"
	"github.com/org/magpie-action/internal/environ"
	"github.com/org/magpie-action/internal/sampler"
	"github.com/org/magpie-action/internal/usage"
	"github.com/org/magpie-action/internal/worker"
	"github.com/org/magpie-action/internal/worker/machine/gpu"
	"github.com/org/magpie-action/internal/worker/serving/serve"
	"github.com/org/magpie-action/internal/worker/workspace"
)

// prepareServers does what comes between the builds and the first start.
func (r *run) prepareServers(ctx context.Context) error {
	if len(r.serving.servers) == 0 {
		return nil
	}
	var devices []gpu.Device
	if r.wantsGPU() {
		devices, _ = gpu.List(ctx, r.env) // without a tool that works, nothing is selected
	}
	for _, s := range r.serving.servers {
		if s.External() != "" {
			// The config does not know of a URL that a flag or the environment gives.
			s.Serving = new(*s.Serving)
			s.GPUs, s.Profile = 0, false
		}
		s.NVIDIA = len(devices) > 0 && devices[0].Vendor == gpu.NVIDIA
		if r.task.Ray != nil {
			s.Ray = &serve.RayNode{GPUs: r.task.Ray.GPUs, Address: os.Getenv("RAY_ADDRESS")}
			if s.Ray.GPUs == 0 {
				s.Ray.GPUs = len(devices)
			}
		}
	}
	for _, k := range r.kernels {
		if err := r.checkSides(k); err != nil {
			return err
		}
		if s := r.serving.of(k, head); s != nil && k.fault[head] == nil {
			s.Download(ctx)
		}
	}
	if r.task.Ray != nil || len(devices) == 0 {
		return nil
	}
	return r.selectGPUs(ctx)
}

// checkSides objects to a comparison whose sides would be the same server, and
// says what it is in for.
func (r *run) checkSides(k *kernel) error {
	b, h := r.serving.of(k, base), r.serving.of(k, head)
	if b == nil || h == nil || r.task.Mode != worker.Compare {
		return nil
	}
	e := h.entry
	switch {
	case h.External() != "" && h.External() == b.External():
		return usage.Errorf("benchmark %s: both sides would drive the one server at %s: give each its own with --base-env and --head-env, "+
			"or let Magpie start them with server_command", e.ID, config.BaseURLVar)
	case h.External() != "" || b.External() != "":
		r.warn("%s: a server that is already running keeps the speed of its one start, so the verdict is about these two processes and not their code", e.ID)
	case k.SourcesDiffer && len(e.Compile)+len(e.Builds)+len(h.Server)+len(h.side.importDirs) == 0 && h.Script == "":
		r.warn("%s: nothing builds its server from the tree, so both sides may be running the same code: add a compile_command or a build", e.ID)
	}
	g := r.task.Gate.Serving
	if g.ReportOnly {
		r.warn("%s: %d starts are too few to tell a change from noise, so its speed is reported and cannot block", e.ID, g.MaxStarts/2*2)
	}
	r.say(worker.StagePlan, "%s: 2 starts to warm up, then at most %d, within %v; the first will show how long one takes", e.ID, g.MaxStarts/2*2, g.MaxTime)
	return nil
}

// selectGPUs gives each benchmark idle GPUs, the same for both sides.
func (r *run) selectGPUs(ctx context.Context) error {
	var most environ.Env
	for _, k := range r.kernels {
		s := r.serving.of(k, head)
		if s == nil || s.GPUs == 0 || !s.Selection.Auto || k.fault[head] != nil {
			continue
		}
		if _, chosen := gpu.Limit(s.Env); chosen {
			continue
		}
		sides := slices.DeleteFunc([]*server{s, r.serving.of(k, base)}, func(s *server) bool { return s == nil })
		count := max(sides[0].GPUs, sides[len(sides)-1].GPUs)
		idle, err := r.idleGPUs(ctx, count, s.Selection)
		if err != nil {
			return fmt.Errorf("benchmark %s: %w", k.info.ID, err)
		}
		for _, s := range sides {
			s.Env = s.Env.With(idle)
		}
		most = idle
	}
	// With one user of GPUs, only its own are locked, watched and reported.
	if users := slices.DeleteFunc(slices.Clone(r.kernels), func(k *kernel) bool { return !k.onGPU() }); len(users) == 1 {
		r.env = r.env.With(most)
	}
	return nil
}

// idleGPUs fails only once no other run of ours is using them.
func (r *run) idleGPUs(ctx context.Context, count int, s config.Selection) (environ.Env, error) {
	find := func() (environ.Env, error) {
		devices, err := gpu.List(ctx, r.env)
		if err == nil {
			devices, err = gpu.Idle(devices, count, int64(s.MinFreeGB*(1<<30)), s.Candidates)
		}
		if err != nil {
			return nil, err
		}
		return gpu.Select(devices), nil
	}
	if env, err := find(); err == nil {
		return env, nil
	}
	done, err := r.store.Turn(ctx, workspace.Need{AllGPUs: true}, func() { r.say(worker.StageWait, "another run on this machine is using the GPUs") })
	if err != nil {
		return nil, err
	}
	defer done()
	return find()
}

func servingBudget(g config.ServingGate) *sampler.Budget {
	return &sampler.Budget{
		MaxPairs: g.MaxStarts / 2, MaxTime: g.MaxTime,
		PairsKey: "gate.serving.max_starts", TimeKey: "gate.serving.max_time", PerPair: 2,
	}
}

// forecast says how long each benchmark will take, at the pace of its warm-up.
func (b *bench) forecast() {
	var fewest []int
	for i, c := range b.plan.Commands {
		if c.Budget == nil {
			continue
		}
		if fewest == nil {
			fewest = sampler.FewestPairs(b.plan)
		}
		pair := c.Pace[base] + c.Pace[head]
		takes := func(pairs int) string {
			return fmt.Sprintf("%d starts (%v)", 2*pairs, roughly(time.Duration(pairs)*pair))
		}
		most := takes(min(c.Budget.MaxPairs, int(c.Budget.MaxTime/max(pair, 1))+1))
		if fewest[i] == 0 {
			b.say(worker.StagePlan, "%s: a start takes %v, so the report needs %s", c.Kernel, roughly(pair/2), most)
		} else {
			b.say(worker.StagePlan, "%s: a start takes %v; blocking needs at least %s, and the budget allows %s", c.Kernel, roughly(pair/2), takes(fewest[i]), most)
		}
	}
}

func roughly(d time.Duration) time.Duration {
	switch {
	case d > 10*time.Minute:
		return d.Round(time.Minute)
	case d > 10*time.Second:
		return d.Round(time.Second)
	}
	return d.Round(10 * time.Millisecond)
}
