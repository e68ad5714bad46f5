// Package gate is the core that the CLI and the Action share. It turns a
// [Request] into a decided report: it resolves the revisions, reads each one's
// config, selects the kernels that the change touches, and hands them to an
// executor as one task.
//
// A change that touches no kernel ends before any tree is listed or any
// cluster is contacted.
package gate

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/org/magpie-action/internal/git"
	"github.com/org/magpie-action/internal/usage"
	"github.com/org/magpie-action/internal/worker"
	"github.com/org/magpie-action/report"
)

// Compare compares the request's head with its base. The error is a usage
// error or ctx's. A failure of the machinery is a report with the verdict
// error, so that it is published and blocks like any other.
func Compare(ctx context.Context, req Request) (*report.Report, error) {
	return decide(ctx, worker.Compare, req)
}

// Calibrate is [Compare] with the request's head on both sides, and a
// calibration for each kernel in the report.
func Calibrate(ctx context.Context, req Request) (*report.Report, error) {
	req.All, req.HeadPolicy = true, true
	return decide(ctx, worker.Calibrate, req)
}

func decide(ctx context.Context, mode string, req Request) (*report.Report, error) {
	return decideBy(ctx, mode, req, fill)
}

func decideBy(ctx context.Context, mode string, req Request, fill func(context.Context, *Request, *report.Report) error) (*report.Report, error) {
	if req.Progress == nil {
		req.Progress = func(worker.Event) {}
	}
	// The seed is short enough to retype, and exact in any reader of JSON.
	rep := &report.Report{SchemaVersion: report.SchemaVersion, Mode: mode, Seed: rand.Int64N(1e9), Started: time.Now()}
	if req.Seed != nil {
		rep.Seed = *req.Seed
	}
	if err := conclude(ctx, rep, fill(ctx, &req, rep)); err != nil {
		return nil, err
	}
	rep.Started = rep.Started.UTC().Truncate(time.Second)
	return rep, nil
}

// conclude decides a report whose filling ended with err. It returns ctx's error
// or a usage error, and puts any other in the report.
func conclude(ctx context.Context, rep *report.Report, err error) error {
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case usage.Is(err):
		return err
	case err != nil:
		rep.Error = err.Error()
	}
	rep.Seconds = time.Since(rep.Started).Seconds()
	rep.Decide()
	return nil
}

// fill adds to rep as it learns, so that a failure is reported with all that
// was known by then.
func fill(ctx context.Context, req *Request, rep *report.Report) error {
	if err := req.Where.check(); err != nil {
		return err
	}
	if req.Analysis.File != nil && (rep.Mode == worker.Analyze || rep.Mode == worker.Rank) {
		return (&change{Request: req, rep: rep}).fillInPlace(ctx)
	}
	repo, err := git.Open(ctx, req.Dir, req.GitEnv)
	if err != nil {
		return err
	}
	defer repo.Close()

	c := &change{Request: req, repo: repo, rep: rep}
	if err := c.resolve(ctx); err != nil {
		return err
	}
	if err := c.readConfigs(ctx); err != nil {
		return err
	}
	rep.Command = c.command()
	var task *worker.Task
	if rep.Mode != worker.Analyze {
		task, err = c.task(ctx)
	} else if task, err = c.analysisTask(); err == nil {
		err = c.name(ctx, task)
	}
	if err != nil || len(task.Kernels) == 0 {
		return err
	}
	repo.Exclude(c.policy.Exclude)
	repo.TrustSubmodules(c.target.Tree, c.base.Tree)
	return c.execute(ctx, task)
}
