package action

import (
	"context"

	"github.com/org/magpie-action/internal/github/forge"
	"github.com/org/magpie-action/internal/github/review"
	"github.com/org/magpie-action/internal/usage"
)

func (j *job) planPull(ctx context.Context, e *event) (*plan, error) {
	pull := e.PullRequest
	if pull == nil || !review.IsSHA(pull.Head.SHA) {
		return nil, usage.Errorf("the %s event names no pull request and commit", j.runner.EventName)
	}
	if left := e.Left(); left != "" {
		j.settle(ctx, left)
	}
	if pull.State == "closed" {
		j.log.printf("The pull request is closed: nothing to measure.")
		return nil, nil
	}
	if j.runner.RunAttempt > 1 {
		// A job that is run again gets its old event, and a pass against a target that
		// the pull request has left would clear the block on its present one.
		now, err := j.repo.Pull(ctx, pull.Number)
		if err != nil {
			return nil, err
		}
		pull.Base = now.Base
	}
	p := &plan{Plan: review.ForPull(j.in.checkName, pull)}
	p.Base = j.in.base
	switch {
	case j.runner.EventName == "pull_request":
		// GitHub has asked for approval itself, and gives a fork no secret.
		p.Merge, p.Fork = j.runner.SHA, false
	case p.Fork:
		// Running the job again must not take back a maintainer's approval.
		history, err := j.repo.History(ctx, p.Subject)
		if err != nil {
			j.log.warnf("Taking the commit as not approved: %v", err)
		}
		p.Approved = err == nil && history.Ran()
	}
	if e.Action == "edited" && e.Changes.Base == nil {
		return j.planEdit(ctx, p)
	}
	return p, nil
}

// planEdit keeps the verdict through an edit of the title or the text, and measures
// only if there is none. The step ends as that verdict does, since GitHub shows this
// job in place of the one that measured.
func (j *job) planEdit(ctx context.Context, p *plan) (*plan, error) {
	history, err := j.repo.History(ctx, p.Subject)
	if err != nil {
		return nil, err
	}
	passed, stands := history.Standing()
	switch {
	case !stands:
	case passed:
		j.log.printf("The edit changes nothing that is measured, and the commit has passed.")
		return nil, nil
	default:
		j.log.annotate("error", forge.Annotation{Message: "The edit changes nothing that is measured, and the commit has not passed: see the check " + j.in.checkName + "."})
		p.blocked = true
	}
	return p, nil
}

// settle clears the check of a commit that only this pull request kept blocked.
func (j *job) settle(ctx context.Context, sha string) {
	ctx, cancel := context.WithTimeout(ctx, startLimit)
	defer cancel()
	if err := j.repo.Settle(ctx, forge.Subject{Name: j.in.checkName, SHA: sha}); err != nil && !forge.Forbidden(err) {
		j.log.warnf("Another pull request of commit %.7s may stay blocked until it is run again: %v", sha, err)
	}
}
