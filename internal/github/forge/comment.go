package forge

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/google/go-github/v62/github"

	"github.com/org/magpie-action/internal/plain"
)

const (
	// maxText is the most bytes that fit in a comment, and in each part of a
	// check's output. GitHub documents characters, and counts bytes.
	maxText = 65535
	// MaxBody is the most Markdown that is published whole. It leaves room for
	// a comment's marker, with a name of up to MaxName bytes.
	MaxBody = maxText - 512
	// MaxName is the longest name of a [Subject], in bytes.
	MaxName = 128

	markerStart = "<!-- magpie:v1 "
)

// ErrOutdated means that the pull request has moved on from the subject's commit.
var ErrOutdated = errors.New("the pull request has a newer commit")

// IsOurs reports whether a comment's body looks like one that this package
// wrote. Anyone can make one look so.
func IsOurs(body string) bool { return strings.HasPrefix(body, markerStart) }

// A post is a comment that is written once and then edited.
type post struct {
	pull int
	key  string
	// sha, if set, must still be the pull request's head.
	sha      string
	body     string
	editOnly bool
}

// marker starts the hidden first line, which ends with the SHA.
func marker(key string) string { return markerStart + url.QueryEscape(key) + " " }

// Comment makes markdown the body of the subject's one comment. If the pull
// request has moved on it writes nothing, and returns [ErrOutdated].
func (c *Client) Comment(ctx context.Context, s Subject, markdown string) error {
	return c.publish(ctx, post{pull: s.Pull, key: s.Name, sha: s.SHA, body: markdown})
}

// Amend is [Client.Comment] for news that is worth no new comment, but must
// not leave an old one standing.
func (c *Client) Amend(ctx context.Context, s Subject, markdown string) error {
	return c.publish(ctx, post{pull: s.Pull, key: s.Name, sha: s.SHA, body: markdown, editOnly: true})
}

// Reply answers a comment, at most once however often it is called.
func (c *Client) Reply(ctx context.Context, pull int, commentID int64, markdown string) error {
	return c.publish(ctx, post{pull: pull, key: fmt.Sprintf("reply:%d", commentID), body: markdown})
}

// Acknowledge shows that a comment has been seen.
func (c *Client) Acknowledge(ctx context.Context, commentID int64) error {
	return c.retry(ctx, func(bool) error {
		_, _, err := c.api.Reactions.CreateIssueCommentReaction(ctx, c.owner, c.repo, commentID, "eyes")
		return err
	})
}

func (c *Client) publish(ctx context.Context, p post) error {
	body := marker(p.key) + p.sha + " -->\n" + plain.Truncate(p.body, MaxBody)
	// Each try looks afresh: the last may have made the comment, and a push
	// may have come during the wait.
	err := c.retry(ctx, func(bool) error {
		ours, err := c.findComments(ctx, p.pull, p.key)
		if err != nil || len(ours) == 0 && p.editOnly {
			return err
		}
		if p.sha != "" {
			now, err := c.pull(ctx, p.pull)
			if err != nil {
				return err
			}
			if now.Head.SHA != p.sha {
				return ErrOutdated
			}
		}
		return c.write(ctx, p.pull, ours, body)
	})
	if err != nil {
		return fmt.Errorf("commenting on pull request %d: %w", p.pull, err)
	}
	return nil
}

func (c *Client) write(ctx context.Context, pull int, ours []*github.IssueComment, body string) error {
	comment := &github.IssueComment{Body: &body}
	if len(ours) == 0 {
		_, _, err := c.api.Issues.CreateComment(ctx, c.owner, c.repo, pull, comment)
		return err
	}
	if _, _, err := c.api.Issues.EditComment(ctx, c.owner, c.repo, ours[0].GetID(), comment); err != nil {
		return err
	}
	// Two runs that end at the same moment can each make a first comment.
	for _, extra := range ours[1:] {
		if _, err := c.api.Issues.DeleteComment(ctx, c.owner, c.repo, extra.GetID()); err != nil {
			return err
		}
	}
	return nil
}

// findComments returns our comments with the key, oldest first.
func (c *Client) findComments(ctx context.Context, pull int, key string) ([]*github.IssueComment, error) {
	var ours []*github.IssueComment
	options := &github.IssueListCommentsOptions{ListOptions: github.ListOptions{Page: 1, PerPage: 100}}
	for options.Page != 0 {
		comments, resp, err := c.api.Issues.ListComments(ctx, c.owner, c.repo, pull, options)
		if err != nil {
			return nil, err
		}
		for _, m := range comments {
			if !strings.HasPrefix(m.GetBody(), marker(key)) {
				continue
			}
			self, err := c.self(ctx)
			if err != nil {
				return nil, err
			}
			if m.GetUser().GetLogin() == self {
				ours = append(ours, m)
			}
		}
		options.Page = resp.NextPage
	}
	return ours, nil
}

// showsOther reports whether the subject's comment is about another commit.
func (c *Client) showsOther(ctx context.Context, s Subject) (other bool, err error) {
	err = c.retry(ctx, func(bool) error {
		ours, err := c.findComments(ctx, s.Pull, s.Name)
		other = len(ours) > 0 && !strings.HasPrefix(ours[0].GetBody(), marker(s.Name)+s.SHA)
		return err
	})
	return other, err
}
