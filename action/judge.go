package action

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/org/magpie-action/internal/gate"
	"github.com/org/magpie-action/internal/usage"
	"github.com/org/magpie-action/report"
)

var errUnapproved = errors.New("this commit comes from a fork, and has not been approved to run")

// judge returns the decided report for a plan.
func (j *job) judge(ctx context.Context, p *plan) (rep *report.Report, err error) {
	if rep = p.earlier; rep == nil {
		if rep, err = j.measure(ctx, p); err != nil {
			return nil, err
		}
	}
	if rep.Count(report.Regression) > 0 {
		if err := j.applyAcceptances(ctx, p, rep); err != nil {
			rep.Warnings = append(rep.Warnings, fmt.Sprintf("any accepted regression counts as a new one: %v", err))
		}
	}
	if !j.in.failOnRegression && rep.Blocked && (rep.Verdict == report.Regression || rep.Verdict == report.Inconclusive) {
		rep.Blocked = false
		rep.Warnings = append(rep.Warnings, "this result would block the merge, but the workflow sets fail-on-regression to false")
	}
	return rep, nil
}

func (j *job) applyAcceptances(ctx context.Context, p *plan, rep *report.Report) (err error) {
	subject, history := p.subject, p.history
	if p.queued != 0 {
		// A push takes a pull request out of the queue, so its head is the
		// commit that was queued.
		pull, err := j.github.Pull(ctx, p.queued)
		if err != nil {
			return err
		}
		subject.Pull, subject.SHA = pull.Number, pull.Head.SHA
	}
	if subject.Pull == 0 {
		return nil
	}
	if history == nil {
		if history, err = j.github.History(ctx, subject); err != nil {
			return err
		}
	}
	history.Apply(rep)
	return nil
}

// checkForkRoute refuses to run a fork's code where it could reach the token.
// That rules out Ray's Python client too, which unpickles what a node sends it.
func (j *job) checkForkRoute(p *plan) error {
	overHTTP := strings.HasPrefix(j.in.rayAddress, "http://") || strings.HasPrefix(j.in.rayAddress, "https://")
	if p.fork && (!overHTTP || j.in.executor == "local") {
		return usage.Errorf("under %s a fork's code runs only on Ray, away from the token: set the input ray-address to an http or https address, or measure forks under pull_request", j.runner.EventName)
	}
	return nil
}

func (j *job) measure(ctx context.Context, p *plan) (*report.Report, error) {
	if j.in.err != nil {
		return nil, j.in.err
	}
	dir, err := os.MkdirTemp("", "magpie-action-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	request := j.request(p, dir)
	if err := j.fetch(ctx, p, &request); err != nil {
		return nil, err
	}
	if p.fork && !p.approved {
		return withoutRunning(ctx, request)
	}
	if err := j.checkForkRoute(p); err != nil {
		return nil, err
	}
	if request.Where.Unprivileged {
		reopen, err := shield()
		defer reopen()
		if err != nil {
			return nil, err
		}
	}
	rep, err := gate.Compare(ctx, request)
	if err != nil {
		return nil, err
	}
	if !isSHA(p.base) {
		rep.Base.Ref = p.base
	}
	if rep.Command != "" {
		// No branch of a clone need hold these commits.
		rep.Command = fmt.Sprintf("git fetch origin %s %s && %s", request.Base, request.Head, rep.Command)
	}
	return rep, nil
}

// withoutRunning passes a change that touches no kernel. It leaves the gate
// nowhere to run one, so any other change comes back as errUnapproved.
func withoutRunning(ctx context.Context, request gate.Request) (*report.Report, error) {
	request.Where = gate.Where{Environment: "local", RemoteOnly: true}
	rep, err := gate.Compare(ctx, request)
	if err != nil || rep.Verdict != report.Pass || len(rep.Kernels) > 0 {
		return nil, errUnapproved
	}
	return rep, nil
}

// request returns all of the gate's request but its commits.
func (j *job) request(p *plan, dir string) gate.Request {
	r := gate.Request{
		Dir: dir, ExactBase: true, GitEnv: j.gitEnv(),
		Config: j.in.config, Threshold: j.in.threshold, Kernels: j.in.kernels,
		Project: j.runner.Repository, Change: p.change,
		Where: gate.Where{
			Environment: j.in.executor, RayAddress: j.in.rayAddress, RayToken: j.in.rayToken,
			// The composite action opts out, since a runner's GPUs and tools
			// may be open to its own user alone.
			Unprivileged: os.Geteuid() == 0 && os.Getenv("MAGPIE_ISOLATION") != "none",
			RemoteOnly:   p.fork,
		},
		Progress: j.log.progress,
	}
	if p.fork {
		r.Where.Environment = "ray"
	}
	if c := p.command; c != nil {
		r.Threshold = cmp.Or(c.Threshold, r.Threshold)
		if len(c.Kernels) > 0 {
			// Whoever names kernels wants them measured, touched or not.
			r.Kernels, r.All = c.Kernels, true
		}
	}
	return r
}
