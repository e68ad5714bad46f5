package action

import (
	"cmp"
	"context"

	"github.com/org/magpie-action/internal/github/review"
	"github.com/org/magpie-action/internal/github/slash"
	"github.com/org/magpie-action/internal/usage"
)

func (j *job) planComment(ctx context.Context, e *event) (*plan, error) {
	if !e.Commands() {
		j.log.printf("This is not a new /magpie command on a pull request: nothing to do.")
		return nil, nil
	}
	var p *plan
	command, err := j.repo.Command(ctx, &e.Event)
	switch {
	case err != nil:
	case command.Verb == slash.Help:
		j.reply(ctx, e, review.Help)
		return nil, nil
	default:
		p, err = j.planCommand(ctx, e, command)
	}
	if err != nil {
		j.reply(ctx, e, review.Refusal(err))
		return nil, err
	}
	if err := j.repo.Acknowledge(ctx, e.Comment.ID); err != nil {
		j.log.printf("Could not react to the comment: %v", err)
	}
	return p, nil
}

func (j *job) reply(ctx context.Context, e *event, markdown string) {
	if err := j.repo.Reply(ctx, e.Issue.Number, e.Comment.ID, markdown); err != nil {
		j.log.warnf("Could not answer the command: %v", err)
	}
}

func (j *job) planCommand(ctx context.Context, e *event, command *slash.Command) (*plan, error) {
	if err := cmp.Or(j.in.err, supported(command)); err != nil {
		return nil, err
	}
	asked, err := j.repo.ForCommand(ctx, j.in.checkName, e.Issue.Number, command)
	if err != nil {
		return nil, err
	}
	p := &plan{Plan: asked}
	p.Base = cmp.Or(p.Base, j.in.base)
	if command.Verb == slash.Accept {
		p.history, p.earlier, err = j.repo.Accept(ctx, p.Plan, e.Comment.User.Login, e.Comment.Created)
		return p, err
	}
	return p, j.checkForkRoute(p)
}

func supported(command *slash.Command) error {
	if command.Verb == slash.Cancel || command.Verb == slash.Status {
		return usage.Errorf("the Action has no %s command: see or cancel the run on the Actions tab", command.Verb)
	}
	return nil
}
