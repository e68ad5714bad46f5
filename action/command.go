package action

import (
	"cmp"
	"context"
	"strings"

	"github.com/org/magpie-action/internal/forge"
	"github.com/org/magpie-action/internal/plain"
	"github.com/org/magpie-action/internal/slash"
	"github.com/org/magpie-action/internal/usage"
	"github.com/org/magpie-action/report"
)

const help = "Anyone with write access can start a line of a comment with:\n\n" +
	"| Command | What it does |\n|---|---|\n" +
	"| `/magpie benchmark` | Measures the pull request again. For a fork, add the full SHA of the commit that you have read. |\n" +
	"| `/magpie benchmark GLOB threshold=3% base=REF` | Measures with any of these changed, and leaves the check as it is. |\n" +
	"| `/magpie compare` | The same as `benchmark`. |\n" +
	"| `/magpie accept REASON` | Lets the regressions in the report through, until the next push. |\n" +
	"| `/magpie help` | Shows this. |\n"

func (j *job) planComment(ctx context.Context, e *event) (*plan, error) {
	m := e.Comment
	command, mistake := slash.Parse(m.Body)
	// With a personal token our own comments come from a user who can write.
	ours := m.User.Type == "Bot" || forge.IsOurs(m.Body)
	if e.Action != "created" || e.Issue.PullRequest == nil || ours || command == nil && mistake == nil {
		j.log.printf("This is not a new /magpie command on a pull request: nothing to do.")
		return nil, nil
	}
	var p *plan
	err := j.authorize(ctx, m.User.Login)
	switch {
	case err != nil:
	case mistake != nil:
		err = usage.Errorf("%w", mistake)
	case command.Verb == slash.Help:
		j.reply(ctx, e, help)
		return nil, nil
	default:
		p, err = j.planCommand(ctx, e, command)
	}
	if err != nil {
		j.reply(ctx, e, "Magpie did not act on that: "+plain.Prose(err.Error()))
		return nil, err
	}
	if err := j.github.Acknowledge(ctx, m.ID); err != nil {
		j.log.printf("Could not react to the comment: %v", err)
	}
	return p, nil
}

func (j *job) reply(ctx context.Context, e *event, markdown string) {
	if err := j.github.Reply(ctx, e.Issue.Number, e.Comment.ID, markdown); err != nil {
		j.log.warnf("Could not answer the command: %v", err)
	}
}

func (j *job) authorize(ctx context.Context, login string) error {
	ok, err := j.github.CanWrite(ctx, login)
	if err == nil && !ok {
		return usage.Errorf("commands need write access to the repository, which %s lacks", login)
	}
	return err
}

func (j *job) planCommand(ctx context.Context, e *event, command *slash.Command) (*plan, error) {
	if err := cmp.Or(j.in.err, supported(command)); err != nil {
		return nil, err
	}
	pull, err := j.github.Pull(ctx, e.Issue.Number)
	if err != nil {
		return nil, err
	}
	p := j.pullPlan(pull)
	p.command, p.base = command, cmp.Or(command.Base, p.base)
	switch {
	case pull.State != "open":
		return nil, usage.Errorf("the pull request is closed")
	case command.Verb == slash.Accept:
		return p, j.planAccept(ctx, e, p)
	case command.SHA != "" && command.SHA != pull.Head.SHA:
		return nil, usage.Errorf("commit %.7s is not the pull request's head, which is now %.7s: read that one, and name it in full", command.SHA, pull.Head.SHA)
	case p.fork && command.SHA == "":
		// The event names no commit, and the author may have pushed since.
		return nil, usage.Errorf("a fork's code runs only at a commit that you name: read it, then comment /magpie %s with its full SHA", command.Verb)
	}
	p.approved = true
	return p, j.checkForkRoute(p)
}

func supported(command *slash.Command) error {
	switch {
	case command.Verb == slash.Cancel, command.Verb == slash.Status:
		return usage.Errorf("the Action has no %s command: see or cancel the run on the Actions tab", command.Verb)
	case command.Verb == slash.Analyze:
		return usage.Errorf("this version does not run analyze: use /magpie benchmark")
	case command.Target != "":
		return usage.Errorf("this version cannot choose a target: leave target= out")
	case strings.HasPrefix(strings.TrimPrefix(command.Base, "refs/"), "pull/"):
		return usage.Errorf("base=%s may be a fork's code that nobody approved: name a branch, a tag or a full SHA", command.Base)
	}
	return nil
}

func (j *job) planAccept(ctx context.Context, e *event, p *plan) (err error) {
	if p.history, err = j.github.History(ctx, p.subject); err != nil {
		return err
	}
	acceptance := report.Acceptance{By: e.Comment.User.Login, Reason: p.command.Reason}
	p.earlier, err = p.history.Accept(ctx, acceptance, e.Comment.Created)
	p.approved = p.history.Ran()
	return err
}
