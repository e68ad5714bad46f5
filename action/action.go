// Package action runs the gate as a step of a GitHub workflow.
//
// [Run] turns the workflow's event into a plan, fetches the plan's commits into
// a repository of its own, and has the gate compare them. The result goes first
// to where no token is needed (the log, the step summary, the outputs and the
// report's files) and then to the check run and the comment. The exit status
// is the gate, so a failure to post never changes the verdict.
package action

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/sethvargo/go-githubactions"

	"github.com/org/magpie-action/internal/gate"
	"github.com/org/magpie-action/internal/github/forge"
	"github.com/org/magpie-action/internal/github/review"
	"github.com/org/magpie-action/internal/usage"
)

const (
	// grace is how long GitHub is still spoken to after a cancel. The runner
	// sends a second signal after 7.5 s, and then kills.
	grace = 5 * time.Second
	// startLimit keeps trouble with the API from delaying the measurements.
	startLimit = 15 * time.Second
)

// A job is one run of the step.
type job struct {
	log    *logger
	runner *githubactions.GitHubContext
	in     inputs
	repo   review.Repo
}

// Run does the step that the process's environment describes, writes its log to
// w, and returns its exit status. It takes the tokens out of that environment.
// Cancelling ctx stops the kernels and closes the check.
func Run(ctx context.Context, w io.Writer) int {
	j := &job{log: newLogger(w)}
	err := j.setUp()
	var p *plan
	if err == nil {
		p, err = j.plan(ctx)
	}
	switch {
	case err != nil:
		j.record(review.Failure(err))
		return gate.ExitStatus(nil, err)
	case p == nil:
		return gate.ExitPassed
	case p.blocked:
		return gate.ExitBlocked
	}
	return j.carryOut(ctx, p)
}

func (j *job) setUp() (err error) {
	j.in = readInputs(j.log.commands)
	forgetTokens()
	if os.Getenv("GITHUB_EVENT_NAME") == "" || os.Getenv("GITHUB_EVENT_PATH") == "" {
		return usage.Errorf("GITHUB_EVENT_NAME and GITHUB_EVENT_PATH are not set: magpie action runs in a GitHub workflow; elsewhere use magpie compare")
	}
	if j.runner, err = j.log.commands.Context(); err != nil {
		return usage.Errorf("reading the workflow's context: %w", err)
	}
	j.repo.Server, j.repo.Name = j.runner.ServerURL, j.runner.Repository
	j.repo.Client, err = forge.New(forge.Options{
		APIURL: j.runner.APIURL, Repository: j.runner.Repository, Token: j.in.githubToken,
		Retrying: func(err error, wait time.Duration) {
			j.log.printf("Trying again in %s: %v", wait.Round(100*time.Millisecond), err)
		},
	})
	if err != nil {
		return usage.Errorf("GITHUB_API_URL or GITHUB_REPOSITORY: %w", err)
	}
	return nil
}

func (j *job) runURL() string {
	if j.runner == nil || j.runner.RunID == 0 {
		return ""
	}
	return fmt.Sprintf("%s/actions/runs/%d", j.repo.URL(), j.runner.RunID)
}

func (j *job) carryOut(ctx context.Context, p *plan) int {
	lingering, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(grace, stop) })()

	post := j.newPoster(p)
	post.start(ctx)
	// The check is closed while the kernels are still being stopped.
	closed := make(chan struct{})
	keepOpen := context.AfterFunc(ctx, func() {
		post.cancel(lingering)
		close(closed)
	})
	rep, err := j.judge(ctx, p)
	if !keepOpen() {
		<-closed
		j.record(review.Failure(errors.New("the run was cancelled before it reached a verdict")))
		return gate.ExitStatus(nil, ctx.Err())
	}

	if errors.Is(err, review.ErrUnapproved) {
		j.record(review.Failure(fmt.Errorf("%w: someone with write access can comment /magpie benchmark %s", err, p.Subject.SHA)))
		post.hold(lingering)
		return gate.ExitBlocked
	}
	status := gate.ExitStatus(rep, err)
	if err != nil {
		rep = review.Failure(err)
	}
	j.record(rep)
	post.finish(lingering, rep)
	return status
}
