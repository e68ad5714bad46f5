package action

import (
	"context"
	"errors"
	"fmt"

	"github.com/org/magpie-action/internal/forge"
	"github.com/org/magpie-action/report"
)

// maxLogAnnotations is the runner's limit for a step, less the verdict's own.
const maxLogAnnotations = 9

// A poster publishes one plan's outcome through GitHub's API. Its failures are
// warnings.
type poster struct {
	*job
	plan    *plan
	subject forge.Subject
	// check is nil when the run must not decide the check, or cannot.
	check  *forge.Check
	denied bool
}

func (j *job) newPoster(p *plan) *poster {
	post := &poster{job: j, plan: p, subject: p.subject}
	if post.custom() {
		post.subject.Name += " (on request)" // which gives it a comment of its own
	} else {
		post.check = j.github.NewCheck(p.subject, j.runURL())
	}
	return post
}

func (p *poster) custom() bool { return p.plan.command != nil && p.plan.command.Custom() }

func (p *poster) start(ctx context.Context) {
	if p.check == nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, startLimit)
	defer cancel()
	switch err := p.check.Start(ctx); {
	case forge.Forbidden(err):
		p.check, p.denied = nil, true
	case err != nil:
		p.log.printf("The check will appear when the run ends: %v", err)
	}
}

func (p *poster) cancel(ctx context.Context) {
	if p.check != nil {
		p.note(p.check.Cancel(ctx))
	}
}

// hold asks for a fork's commit to be approved.
func (p *poster) hold(ctx context.Context) {
	const title = "Waiting for a maintainer"
	body := fmt.Sprintf("Commit %.7s comes from a fork, so it has not run, and the check blocks until it has. "+
		"Someone with write access can read it and then comment `/magpie benchmark %s`.\n", p.subject.SHA, p.subject.SHA)
	if p.check != nil {
		p.note(p.check.Hold(ctx, title, body))
	}
	p.comment(ctx, p.github.Comment, "### Magpie: "+title+"\n\n"+body)
}

func (p *poster) finish(ctx context.Context, rep *report.Report) {
	footer := p.footer(rep)
	body := p.markdown(rep, forge.MaxBody-len(footer)) + footer
	annotated := false
	if p.check != nil {
		err := p.check.Finish(ctx, rep, body)
		p.note(err)
		annotated = err == nil
	}
	if !annotated && !p.custom() {
		p.annotateInLog(rep)
	}
	if rep.Verdict == report.Pass && len(rep.Kernels) == 0 && p.plan.command == nil {
		p.comment(ctx, p.github.Amend, body)
	} else {
		p.comment(ctx, p.github.Comment, body)
	}
}

// footer says what the report cannot know about its place.
func (p *poster) footer(rep *report.Report) string {
	switch {
	case p.custom():
		return "\n_Run on request, with settings of its own. It does not change the check._\n"
	case rep.Head.SHA != "" && rep.Head.SHA != p.subject.SHA && p.subject.Pull != 0:
		return fmt.Sprintf("\n<sub>Head is this pull request's commit %s, merged into base.</sub>\n", p.subject.SHA)
	}
	return ""
}

func (p *poster) annotateInLog(rep *report.Report) {
	level := "warning"
	if rep.Blocked {
		level = "error"
	}
	notes := forge.Annotations(rep)
	for _, a := range notes[:min(len(notes), maxLogAnnotations)] {
		p.log.annotate(level, a)
	}
}

// comment is the last step of posting, and so also gives any advice.
func (p *poster) comment(ctx context.Context, write func(context.Context, forge.Subject, string) error, body string) {
	// A custom run has no other place to answer.
	if p.subject.Pull != 0 && (p.in.comment || p.custom()) {
		p.note(write(ctx, p.subject, body))
	}
	if p.denied {
		const advice = "The token may not write the check or the comment, so the verdict is in this summary and the step's exit status: " +
			"grant the job `checks: write` and `pull-requests: write`, or for forks see examples/workflows/forks.yml."
		p.log.annotate("notice", forge.Annotation{Message: advice})
		p.summarize("\n" + advice)
	}
}

func (p *poster) note(err error) {
	switch {
	case err == nil:
	case forge.Forbidden(err):
		p.denied = true
	case errors.Is(err, forge.ErrOutdated):
		p.log.printf("The pull request has a newer commit, so its comment is left alone.")
	default:
		p.log.warnf("The result is in the summary and the report's files, but was not posted: %v", err)
	}
}
