package gate

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/org/magpie-action/internal/config"
	"github.com/org/magpie-action/internal/git"
	"github.com/org/magpie-action/internal/worker"
	"github.com/org/magpie-action/report"
)

// A change holds a request, what has been worked out from it so far, and its report.
type change struct {
	*Request
	repo *git.Repo
	rep  *report.Report

	// base and head are what runs. Head's tree may be a working tree's, and not
	// its commit's.
	base, head git.Commit
	// withheld lists the files of the working tree that were left out as credentials.
	withheld []string
	// target is the tip of the branch that policy comes from.
	target git.Commit
	// baseFile and headFile are nil for a side with no usable config.
	baseFile, headFile *config.File
	// policy is the config that decides verdicts and places, with the limits applied.
	policy *config.File

	// fork is the tree at which the change began. It stays so throughout a [Series].
	fork string
	// gained holds the ids of the kernels that the target branch has gained since then.
	gained []string
	// later measures those of them that were selected, or is nil.
	later *laterRun
}

// resolve finds base, head and target.
func (c *change) resolve(ctx context.Context) (err error) {
	if c.head, err = c.repo.Resolve(ctx, cmp.Or(c.Head, "HEAD")); err != nil {
		return err
	}
	c.rep.Head = revision(c.head, c.Head, c.HeadEnv)
	if c.rep.Mode == worker.Compare {
		if err := c.resolveBase(ctx); err != nil {
			return err
		}
	}
	if c.Head == "" {
		if c.head.Tree, err = c.workingTree(ctx); err != nil {
			return err
		}
	}
	switch policy := cmp.Or(c.Policy, c.Base); {
	case c.rep.Mode == worker.Compare:
	case c.rep.Mode == worker.Calibrate:
		c.base = c.head
		c.target = c.head
		c.rep.Base = c.rep.Head
	case policy == "":
		c.base = c.head
		c.target = c.head
		c.HeadPolicy = true
	default:
		// Only policy comes from the target, so no merge base is needed.
		c.target, err = c.repo.Resolve(ctx, policy)
		c.base = c.target
	}
	return err
}

// workingTree records the working tree, which stands on head's commit, and returns its id.
func (c *change) workingTree(ctx context.Context) (string, error) {
	work, err := c.repo.WorkingTree(ctx)
	c.withheld = work.Withheld
	c.rep.Head.Dirty = err == nil && work.Tree != c.head.Tree
	return work.Tree, err
}

// noteWithheld names the credentials that the worker does not get, once.
func (c *change) noteWithheld() {
	if len(c.withheld) > 0 {
		c.warn("untracked files that look like credentials were left out (%s): to send one, git add it", firstOf(c.withheld))
		c.withheld = nil
	}
}

// resolveBase finds base and target for a comparison.
func (c *change) resolveBase(ctx context.Context) (err error) {
	switch {
	case c.Base != "":
	case c.comparesEnvs():
		c.Base = cmp.Or(c.Head, "HEAD")
	default:
		if c.Base, err = c.repo.DefaultBranch(ctx); err != nil {
			return err
		}
	}
	if c.target, err = c.repo.Resolve(ctx, c.Base); err != nil {
		return err
	}
	c.base = c.target
	if !c.ExactBase && c.target.SHA != c.head.SHA {
		if c.base, err = c.repo.MergeBase(ctx, c.target.SHA, c.head.SHA); err != nil {
			return fmt.Errorf("comparing with %s: %w", c.Base, err)
		}
	}
	c.rep.Base = revision(c.base, c.Base, c.BaseEnv)
	c.fork = c.base.Tree
	if c.Policy != "" {
		c.target, err = c.repo.Resolve(ctx, c.Policy)
	}
	return err
}

// comparesEnvs reports whether the sides differ by their variables, in which case
// base defaults to head's own revision and every kernel is selected.
func (r *Request) comparesEnvs() bool { return len(r.BaseEnv)+len(r.HeadEnv) > 0 }

// revision describes a side for the report: the names of its variables, and its
// ref unless that only repeats the SHA.
func revision(commit git.Commit, ref string, env map[string]string) report.Revision {
	if strings.HasPrefix(commit.SHA, ref) {
		ref = ""
	}
	return report.Revision{SHA: commit.SHA, Ref: ref, Env: slices.Sorted(maps.Keys(env))}
}
