package bot

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/org/magpie-action/internal/github/botdb"
	"github.com/org/magpie-action/internal/github/forge"
	"github.com/org/magpie-action/internal/github/review"
	"github.com/org/magpie-action/internal/plain"
	"github.com/org/magpie-action/report"
)

// show brings GitHub's check and comment up to how a run stands now.
func (b *bot) show(ctx context.Context, id string) error {
	run, err := b.store.Run(id)
	if run == nil || run.Custom && run.State != botdb.Finished {
		return err
	}
	r, err := b.repo(ctx, run.Installation, run.Repo, run.RepoName)
	if err != nil {
		return err
	}
	p := planOf(run)
	check := r.ResumeCheck(p.Subject, r.pagesURL+run.ID, run.ID)
	switch run.State {
	case botdb.Queued:
		return check.Queue(ctx)
	case botdb.Running:
		return check.Start(ctx)
	case botdb.Cancelled:
		check.Offer(rerunButton)
		return check.Abandon(ctx, plain.Prose(run.Note))
	case botdb.Held:
		check.Offer(approveButton)
		if err := check.Hold(ctx, review.HoldTitle, p.HoldText()); err != nil {
			return err
		}
		return b.comment(run, func() error { return r.PostHold(ctx, p) })
	}

	rep, err := b.decided(ctx, r, run, p)
	if err != nil {
		return err
	}
	body := r.Body(p, rep, r.pagesURL+run.ID)
	if !run.Custom {
		check.Offer(rerunButton)
		if p.Subject.Pull != 0 && slices.ContainsFunc(rep.Cases, acceptable) {
			check.Offer(acceptButton)
		}
		// With the check refused for good, the comment is all the more needed.
		if err = b.finish(ctx, r, run, check, rep, body); passing(err) {
			return err
		}
	}
	if p.Subject.Pull == 0 {
		return err
	}
	if postErr := b.comment(run, func() error { return r.Post(ctx, p, rep, body) }); postErr != nil {
		return postErr
	}
	return err
}

// finish ends a run's check. A check belongs to a commit, so a pass against one
// target is withheld while another pull request of that commit is blocked.
func (b *bot) finish(ctx context.Context, r *repo, run *botdb.Run, check *forge.Check, rep *report.Report, body string) error {
	rivals, err := b.store.Rivals(run)
	if err != nil {
		return err
	}
	for _, rival := range rivals {
		number := planOf(rival).Subject.Pull
		if rep.Blocked || number == 0 || rival.Live() {
			continue
		}
		if blocked, err := b.stillBlocks(ctx, r, rival, number); err != nil {
			return err
		} else if blocked {
			return check.Abandon(ctx, fmt.Sprintf("It passes here, but the same commit is blocked in #%d, and the two share this check. "+
				"Run this again once that one has passed or is closed.", number))
		}
	}
	return check.Finish(ctx, rep, body)
}

// stillBlocks reports whether a run that has ended stands in its pull request's way.
func (b *bot) stillBlocks(ctx context.Context, r *repo, run *botdb.Run, number int) (bool, error) {
	if run.State == botdb.Finished {
		if rep, err := b.store.Report(run.ID); err != nil || !rep.Blocked {
			return false, err
		}
	}
	pull, err := r.Pull(ctx, number)
	return err == nil && pull.State == "open" && pull.Head.SHA == run.SHA, err
}

func acceptable(c report.Case) bool {
	return c.Verdict == report.Regression && c.Accepted == nil && !c.ReportOnly
}

// decided returns a run's report with the acceptances applied, and keeps it so.
func (b *bot) decided(ctx context.Context, r *repo, run *botdb.Run, p *review.Plan) (*report.Report, error) {
	rep, err := b.store.Report(run.ID)
	if err != nil || !slices.ContainsFunc(rep.Cases, acceptable) {
		return rep, err
	}
	accepted := func(c report.Case) bool { return c.Accepted != nil }
	if slices.ContainsFunc(rep.Cases, accepted) {
		return rep, nil // that was done by an earlier try, or by the acceptance itself
	}
	switch err := r.ApplyAcceptances(ctx, p, rep); {
	case passing(err):
		return nil, err
	case err != nil:
		review.WarnUnaccepted(rep, err)
	case slices.ContainsFunc(rep.Cases, accepted):
		return rep, b.store.Revise(run.ID, rep)
	}
	return rep, nil
}

// comment calls post, unless the comment is by now a newer run's to write.
func (b *bot) comment(run *botdb.Run, post func() error) error {
	latest, err := b.store.Latest(run.Lane)
	if err != nil || !run.Custom && latest != nil && latest.ID != run.ID && latest.State == botdb.Finished {
		return err
	}
	if err := post(); !errors.Is(err, forge.ErrOutdated) {
		return err
	}
	return nil
}
