package git

import (
	"context"
	"errors"
	"fmt"
	"strings"
)

// ErrConflict is how [Repo.Merge] says that two trees do not merge by themselves.
var ErrConflict = errors.New("they conflict")

// ErrCannotMerge is how it says that git is too old.
var ErrCannotMerge = errors.New("merging them takes git 2.38")

// Merge returns the tree that has the changes of both ours and theirs since the
// tree fork. It needs git 2.38, and no history.
func (r *Repo) Merge(ctx context.Context, fork, ours, theirs string) (treeID string, err error) {
	if theirs == fork {
		return ours, nil
	}
	git, err := r.writer()
	if err != nil {
		return "", err
	}
	return git.merge(ctx, fork, ours, theirs)
}

// MergeCommit is [Repo.Merge] for commits. It writes their merge commit to the
// repository itself, and moves no ref.
func (r *Repo) MergeCommit(ctx context.Context, fork, ours, theirs Commit) (sha string, err error) {
	defer r.objects.refresh()
	treeID, err := r.git.merge(ctx, fork.Tree, ours.Tree, theirs.Tree)
	if err != nil {
		return "", err
	}
	return r.git.commitOf(ctx, treeID, ours.SHA, theirs.SHA)
}

func (g runner) merge(ctx context.Context, fork, ours, theirs string) (treeID string, err error) {
	// Git merges commits, so each tree is given one.
	var commits []string
	for _, id := range []string{fork, ours, theirs} {
		sha, err := g.commitOf(ctx, id, commits[:min(len(commits), 1)]...)
		if err != nil {
			return "", err
		}
		commits = append(commits, sha)
	}
	treeID, err = g.line(ctx, "merge-tree", "--write-tree", "--no-messages", commits[1], commits[2])
	switch {
	case answeredNo(err):
		return "", ErrConflict
	case said(err, "usage: git merge-tree"):
		return "", ErrCannotMerge
	}
	return treeID, err
}

func (g runner) commitOf(ctx context.Context, treeID string, parents ...string) (sha string, err error) {
	text := "tree " + treeID + "\n"
	for _, parent := range parents {
		text += "parent " + parent + "\n"
	}
	text += fmt.Sprintf("author %s\ncommitter %[1]s\n\nmerge\n", nobody)
	sha, err = g.feed(ctx, text, "hash-object", "-w", "-t", "commit", "--stdin")
	return strings.TrimSpace(sha), err
}
