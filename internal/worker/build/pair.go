package build

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/org/magpie-action/internal/worker/side"
	"github.com/org/magpie-action/internal/worker/workspace"
)

// A Pair holds the builders of base and head.
type Pair [2]*Builder

// Build builds both sides at once, on what earlier runs have built.
func (p Pair) Build(ctx context.Context) error { return p.settle(ctx, (*Builder).build) }

// Rebuild builds both sides again, in emptied folders.
func (p Pair) Rebuild(ctx context.Context) error {
	worked := [2]Jobs{p[side.Base].working(), p[side.Head].working()}
	if err := p.settle(ctx, afresh("to confirm a regression")); err != nil {
		return err
	}
	return cmp.Or(p[side.Base].stillWork(worked[side.Base]), p[side.Head].stillWork(worked[side.Head]))
}

// settle builds both sides with build, and sees to it that they were built against
// the same files.
func (p Pair) settle(ctx context.Context, build func(*Builder, context.Context) error) error {
	if err := p.persist(ctx, build); err != nil {
		return err
	}
	base, head := p[side.Base].Side.Dir, p[side.Head].Side.Dir
	path, _ := workspace.Moved(base, head)
	if path == "" {
		return nil
	}
	if err := p.persist(ctx, afresh(path+" changed during the builds")); err != nil {
		return err
	}
	if path, written := workspace.Moved(base, head); written {
		return fmt.Errorf("the builds write %s, so base and head would share it: write it in the tree, or under ${MAGPIE_CACHE}", path)
	}
	return nil
}

func afresh(why string) func(*Builder, context.Context) error {
	return func(b *Builder, ctx context.Context) error { return b.afresh(ctx, why, maxLanes) }
}

// persist builds both sides at once, and then tries again what failed. Two builds
// may have run out of memory together, so those tries have the machine to themselves.
func (p Pair) persist(ctx context.Context, build func(*Builder, context.Context) error) error {
	group, both := errgroup.WithContext(ctx)
	for _, b := range p {
		for _, j := range b.jobs() {
			j.failures = 0
		}
		group.Go(func() error { return build(b, both) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	base, head := p[side.Base], p[side.Head]
	if err := head.retry(ctx, tries); err != nil {
		return err
	}
	switch {
	case len(head.broken()) == 0:
		return base.retry(ctx, baseTries)
	case slices.ContainsFunc(base.broken(), func(j *Job) bool { return j.fault.Hung }):
		return nil // the change cannot pass, so base is not worth a further timeout
	}
	return base.retry(ctx, tries)
}

// A job must fail so many times to be blamed. Base's gets a further try where its
// failure would let head pass unmeasured, unless each try costs a timeout.
const (
	tries     = 2
	baseTries = 3
)

// retry builds the side again until each job has succeeded or has failed so many times.
func (b *Builder) retry(ctx context.Context, times int) error {
	for {
		broken := b.broken()
		i := slices.IndexFunc(broken, func(j *Job) bool { return j.failures < times && (!j.fault.Hung || j.failures < tries) })
		if i < 0 {
			return nil
		}
		var err error
		if b.spoiled() {
			err = b.afresh(ctx, "trying "+broken[i].name+" again", 1)
		} else {
			b.say("trying %s again", broken[i].name)
			err = b.try(ctx, 1)
		}
		if err != nil {
			return err
		}
	}
}

// CachesFilled reports whether runs have left files in either side's folder, as
// a JIT or an autotuner does.
func (p Pair) CachesFilled() bool {
	return slices.ContainsFunc(p[:], func(b *Builder) bool { return len(b.Side.Dir.ChangedSinceSeal()) > 0 })
}

// EmptyCaches puts both sides back as their builds left them. A side is built
// again if a run has changed a file that its build made, as a tuner may.
func (p Pair) EmptyCaches(ctx context.Context) error {
	for _, b := range p {
		whole, err := b.Side.Reset(ctx)
		if err != nil {
			return err
		}
		if whole {
			continue
		}
		worked := b.working()
		if err := b.build(ctx); err != nil {
			return err
		}
		if err := b.retry(ctx, tries); err != nil {
			return err
		}
		if err := b.stillWork(worked); err != nil {
			return err
		}
	}
	return nil
}

func (b *Builder) working() Jobs { return slices.DeleteFunc(b.jobs(), (*Job).failed) }

// stillWork returns an error if one of the jobs, which had succeeded, has failed since.
func (b *Builder) stillWork(jobs Jobs) error {
	if fault := jobs.Result().Fault; fault != nil {
		return fmt.Errorf("%s built once and then failed to, so the machine or the build is unreliable: %w", b.Side.Name, fault)
	}
	return nil
}
