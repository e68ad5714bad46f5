package forge

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/google/go-github/v62/github"

	"github.com/org/magpie-action/internal/usage"
	"github.com/org/magpie-action/report"
)

// A History is what the finished runs on one commit of a pull request left
// behind. Without [Options.App] it believes any App that may write checks in
// the repository.
type History struct {
	client   *Client
	subject  Subject
	accepted map[key]*report.Acceptance
	ran      bool
	latest   *record
	finished time.Time // when the latest run did
}

// History reads the earlier runs of a subject.
func (c *Client) History(ctx context.Context, s Subject) (*History, error) {
	var runs []*github.CheckRun
	err := c.retry(ctx, func(bool) (err error) {
		runs, err = c.listChecks(ctx, s)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("reading earlier check runs: %w", err)
	}
	slices.SortFunc(runs, func(a, b *github.CheckRun) int { return cmp.Compare(a.GetID(), b.GetID()) })
	h := &History{client: c, subject: s, accepted: map[key]*report.Acceptance{}}
	for _, run := range runs {
		if !strings.HasPrefix(run.GetExternalID(), externalPrefix(s.Pull)) {
			continue
		}
		if r := decodeRecord(run.GetOutput().GetText()); r != nil {
			h.latest, h.finished = r, run.GetCompletedAt().Time
			h.ran = h.ran || r.Ran
			for _, g := range r.Accepted {
				h.add(g)
			}
		}
	}
	return h, nil
}

func (h *History) add(g grant) {
	for k := range slices.Chunk(g.Cases, keySize) {
		if len(k) == keySize {
			h.accepted[key(k)] = &g.Acceptance
		}
	}
}

// Ran reports whether the commit's code has run for this pull request, which
// for a fork's means that it was approved.
func (h *History) Ran() bool { return h.ran }

// Accept adds an acceptance, given at the time asked, of the regressions that
// the latest run found. It lasts once a check is finished with a report that
// [History.Apply] has marked.
//
// Accept returns that run's report without its samples, or nil if it was too
// large to keep. A usage error says why there is nothing to accept.
func (h *History) Accept(ctx context.Context, a report.Acceptance, asked time.Time) (*report.Report, error) {
	switch {
	case h.latest == nil:
		return nil, usage.Errorf("commit %.7s has no finished run, so there is nothing to accept yet", h.subject.SHA)
	case h.latest.Overflow:
		return nil, usage.Errorf("too many cases regressed to accept them: the limit is about 6,000")
	case len(h.latest.Open) == 0:
		return nil, usage.Errorf("the latest run on commit %.7s has no regression to accept, and a failed kernel cannot be accepted", h.subject.SHA)
	}
	// A push between the comment and now must not get a result accepted that
	// the comment's author was not looking at.
	other, err := h.client.showsOther(ctx, h.subject)
	if err != nil {
		return nil, err
	}
	if other || h.finished.After(asked) {
		return nil, usage.Errorf("the result for commit %.7s was not the one on show when this was written: read it, then accept again", h.subject.SHA)
	}
	h.add(grant{a, h.latest.Open})
	return h.latest.Report, nil
}

// Apply marks the regressions in rep that were accepted, and decides it again.
func (h *History) Apply(rep *report.Report) {
	for i := range rep.Cases {
		if c := &rep.Cases[i]; open(c) {
			c.Accepted = h.accepted[keyOf(c)]
		}
	}
	rep.Decide()
}
