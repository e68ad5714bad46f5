package review

import (
	"context"
	"encoding/base64"
	"fmt"
	"net/url"
	"os"
	"strings"

	"github.com/cenkalti/backoff/v5"

	"github.com/org/magpie-action/internal/gate"
	"github.com/org/magpie-action/internal/git"
	"github.com/org/magpie-action/internal/usage"
)

// gitEnv lets git read from this GitHub server alone with the token, which so
// reaches neither the disk nor a command line.
func (r Repo) gitEnv(token string) []string {
	server := strings.TrimSuffix(r.Server, "/") + "/"
	settings := [][2]string{{"remote.origin.url", r.URL() + ".git"}} // for submodules with relative URLs
	if u, err := url.Parse(server); err == nil {
		settings = append(settings, [2]string{"url." + server + ".insteadOf", "git@" + u.Hostname() + ":"})
	}
	if token != "" {
		login := base64.StdEncoding.EncodeToString([]byte("x-access-token:" + token))
		settings = append(settings, [2]string{"http." + server + ".extraheader", "Authorization: Basic " + login})
	}
	env := []string{"GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_CONFIG_NOSYSTEM=1", fmt.Sprint("GIT_CONFIG_COUNT=", len(settings))}
	for i, s := range settings {
		env = append(env, fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", i, s[0]), fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", i, s[1]))
	}
	return env
}

// A clone holds single commits of the repository, with no history. A
// workflow's checkout is never read: it may be absent, or the wrong commit.
type clone struct {
	*git.Repo
	url  string
	shas map[string]string // of the revisions fetched so far
}

// get downloads a SHA, branch or tag, and returns its commit's SHA.
func (c *clone) get(ctx context.Context, rev string) (string, error) {
	if sha, ok := c.shas[rev]; ok {
		return sha, nil
	}
	if rev == "" || strings.ContainsAny(rev, ":*^~ ") {
		return "", usage.Errorf("%q is not a branch, a tag or a full SHA", rev)
	}
	local := fmt.Sprint("refs/fetched/", len(c.shas))
	_, err := backoff.Retry(ctx, func() (none struct{}, err error) {
		if err = c.Fetch(ctx, c.url, 1, "+"+rev+":"+local); usage.Is(err) {
			err = backoff.Permanent(err)
		}
		return none, err
	}, backoff.WithMaxTries(3))
	if err != nil {
		return "", err
	}
	commit, err := c.Resolve(ctx, local)
	c.shas[rev], c.shas[commit.SHA] = commit.SHA, commit.SHA
	return commit.SHA, err
}

// fetch downloads the plan's commits into req.Dir, and names them in req. It returns
// the target's tip if head is a merge into it that was made here.
func (r Repo) fetch(ctx context.Context, p *Plan, req *gate.Request) (mergedInto string, err error) {
	repo, err := git.InitBare(ctx, req.Dir, req.GitEnv)
	if err != nil {
		return "", err
	}
	defer repo.Close()
	c := &clone{repo, r.URL() + ".git", map[string]string{}}
	if req.Policy, err = c.get(ctx, p.Target); err != nil {
		return "", err
	}
	s := sides{head: p.Subject.SHA}
	if p.merges() {
		if s, err = r.merge(ctx, c, p, req.Policy); err != nil {
			return "", err
		}
	}
	if req.Head = s.head; s.madeHere {
		mergedInto = req.Policy
	} else if req.Head, err = c.get(ctx, s.head); err != nil {
		return "", err
	}
	req.Base, err = r.base(ctx, c, p, req, s.base)
	return mergedInto, err
}

// base downloads what runs as base: the plan's own, or else the one that goes with
// head, or else the merge base.
func (r Repo) base(ctx context.Context, c *clone, p *Plan, req *gate.Request, ofHead string) (sha string, err error) {
	if p.Base != "" {
		if sha, err = c.get(ctx, p.Base); usage.Is(err) {
			return "", usage.Errorf("base %q must be a branch, a tag or a full SHA of this repository: %w", p.Base, err)
		}
		if err == nil && p.Command != nil && IsSHA(strings.ToLower(p.Base)) {
			err = r.checkAncestor(ctx, sha, req.Policy, p.Subject.SHA)
		}
		return sha, err
	}
	if sha = ofHead; sha == "" {
		if sha, err = r.MergeBase(ctx, req.Policy, req.Head); err != nil {
			return "", err
		}
	}
	if sha == req.Head && p.NeedsChange {
		return "", ErrNoChange
	}
	return c.get(ctx, sha)
}

// checkAncestor refuses a commit that is in the history of none of tips. GitHub
// serves any fork's commit by its SHA.
func (r Repo) checkAncestor(ctx context.Context, sha string, tips ...string) error {
	for _, tip := range tips {
		if common, err := r.MergeBase(ctx, tip, sha); err != nil || common == sha {
			return err
		}
	}
	return usage.Errorf("base=%.7s may be a fork's code that nobody approved: name a branch, a tag, or a commit of the target or of this pull request", sha)
}
