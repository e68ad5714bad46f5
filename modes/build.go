package modes

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/org/magpie-action/internal/worker"
	"github.com/org/magpie-action/internal/worker/program"
)

// maxLanes bounds a side's parallel builds, each of which may be parallel itself.
const maxLanes = 4

// build builds both sides at once, and notes on each kernel what failed.
func (r *run) build(ctx context.Context) error {
	done, err := r.turnToBuild(ctx)
	if err != nil {
		return err
	}
	defer done()

	group, ctx := errgroup.WithContext(ctx)
	for _, s := range r.sides {
		group.Go(func() error { return r.buildSide(ctx, s) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	for _, k := range r.kernels {
		for which, jobs := range k.jobs {
			if i := slices.IndexFunc(jobs, (*job).failed); i >= 0 {
				k.fault[which] = jobs[i].fault
			}
		}
		k.info.BaseCached = len(k.jobs[base]) > 0 && !slices.ContainsFunc(k.jobs[base], (*job).fresh)
		r.warnOfSameBuild(k)
		if err := k.compareFaults(); err != nil {
			return err
		}
	}
	return nil
}

// compareFaults keeps head from taking all the blame when base's own entry does
// not build either. If both lack a program, it is the machine that is at fault.
func (k *kernel) compareFaults() error {
	b, h := k.fault[base], k.fault[head]
	switch {
	case b == nil || h == nil || k.Borrowed:
	case b.NotFound && h.NotFound:
		return fmt.Errorf("the worker lacks a program that both sides of %s need: install it, or see magpie doctor: %w", k.info.ID, h)
	default:
		k.fault[head] = new(*h)
		k.fault[head].Reason += " (base does not build either)"
	}
	return nil
}

func (j *job) failed() bool { return j.fault != nil }
func (j *job) fresh() bool  { return !j.cached }

func (r *run) buildSide(ctx context.Context, s *side) error {
	recipes := map[string]string{}
	for _, j := range s.jobs() {
		recipes[j.name] = j.recipe
	}
	if err := s.dir.Prepare(ctx, r.trees, recipes); err != nil {
		return fmt.Errorf("writing out the files of %s: %w", s.name, err)
	}
	reused := 0
	for _, j := range s.jobs() {
		if j.digest, j.cached = s.dir.Built(j.recipe); j.cached {
			reused++
		}
	}
	if reused > 0 {
		r.say(worker.StageBuild, "%s: reusing %d of %d builds from an earlier run", s.name, reused, len(s.jobs()))
	}
	if err := r.runJobs(ctx, s); err != nil {
		return err
	}
	if reused > 0 && reused < len(s.jobs()) && !s.dir.Intact() {
		// The new builds have touched what the reused ones made.
		for _, j := range s.jobs() {
			j.cached = false
		}
		if err := r.runJobs(ctx, s); err != nil {
			return err
		}
	}
	built := map[string]string{}
	for _, j := range s.jobs() {
		if !j.failed() {
			built[j.recipe] = j.digest
		}
	}
	return s.dir.Seal(built)
}

// emptyCaches puts both sides back as their builds left them. A side is built
// again if a run has changed a file that its build made, as a tuner may.
func (r *run) emptyCaches(ctx context.Context) error {
	r.generation++
	for _, s := range r.sides {
		whole, err := s.dir.Reset(ctx, r.trees)
		if err != nil {
			return fmt.Errorf("emptying the caches of %s: %w", s.name, err)
		}
		if whole {
			continue
		}
		worked := slices.DeleteFunc(s.jobs(), (*job).failed)
		if err := r.buildSide(ctx, s); err != nil {
			return err
		}
		if i := slices.IndexFunc(worked, (*job).failed); i >= 0 {
			return fmt.Errorf("%s built once and then failed to, so the machine or the build is unreliable: %w", s.name, worked[i].fault)
		}
	}
	return nil
}

func (r *run) runJobs(ctx context.Context, s *side) error {
	if err := r.runLane(ctx, s, s.shared); err != nil {
		return err
	}
	lanes := splitLanes(s.own)
	group, laneCtx := errgroup.WithContext(ctx)
	group.SetLimit(min(runtime.NumCPU(), maxLanes))
	for _, lane := range lanes {
		group.Go(func() error { return r.runLane(laneCtx, s, lane) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	if len(lanes) > 1 {
		// Two builds may have met in a third folder, or run out of memory
		// together. Only a build that fails alone is to blame.
		again := slices.DeleteFunc(slices.Clone(s.own), func(j *job) bool { return !j.failed() || j.fault.Hung })
		if err := r.runLane(ctx, s, again); err != nil {
			return err
		}
	}
	for _, lane := range lanes {
		failOverwritten(lane)
	}
	failSkipped(s.own)
	return nil
}

// splitLanes groups the jobs that must take turns, because one's folder is
// within another's.
func splitLanes(jobs []*job) [][]*job {
	const sep = string(os.PathSeparator)
	var lanes [][]*job
	index := map[string]int{}
	for _, j := range jobs {
		top := j.program.Dir
		for _, other := range jobs {
			if strings.HasPrefix(top, other.program.Dir+sep) {
				top = other.program.Dir
			}
		}
		if _, ok := index[top]; !ok {
			index[top] = len(lanes)
			lanes = append(lanes, nil)
		}
		lanes[index[top]] = append(lanes[index[top]], j)
	}
	return lanes
}

func (r *run) runLane(ctx context.Context, s *side, jobs []*job) error {
	for _, j := range jobs {
		if i := slices.IndexFunc(j.after, (*job).failed); i >= 0 {
			j.fault = j.after[i].fault
		} else if j.fresh() {
			if err := r.runJob(ctx, s, j); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *run) runJob(ctx context.Context, s *side, j *job) error {
	name := j.name
	if s.name != j.family {
		name = s.name + ": " + name
	}
	r.status(worker.StageBuild, "%s", name)
	made := s.dir.Watch(j.program.Dir, j.named...)
	out, err := j.program.Run(ctx)
	if fault, ok := errors.AsType[*program.Fault](err); ok {
		j.fault = s.tidy(fault)
		r.say(worker.StageBuild, "%s failed", name)
		return nil
	}
	if err != nil {
		return err
	}
	j.fault, j.made = nil, made()
	j.digest = j.made.Digest()
	r.say(worker.StageBuild, "%s, in %v", name, out.Took.Round(10*time.Millisecond))
	return nil
}
