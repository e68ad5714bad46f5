package git

import (
	"context"
	"errors"
	"fmt"
	"strings"
)

// ErrConflict is how [Repo.Merge] says that two trees do not merge by themselves.
var ErrConflict = errors.New("they conflict")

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
	// Git merges commits, so each tree is given one.
	var commits [3]string
	parent := ""
	for i, id := range []string{fork, ours, theirs} {
		text := fmt.Sprintf("tree %s\n%sauthor %s\ncommitter %[3]s\n\nmerge\n", id, parent, nobody)
		out, err := git.feed(ctx, text, "hash-object", "-w", "-t", "commit", "--stdin")
		if err != nil {
			return "", err
		}
		commits[i] = strings.TrimSpace(out)
		parent = "parent " + commits[0] + "\n"
	}
	treeID, err = git.line(ctx, "merge-tree", "--write-tree", "--no-messages", commits[1], commits[2])
	switch {
	case answeredNo(err):
		return "", ErrConflict
	case said(err, "usage: git merge-tree"):
		return "", errors.New("merging them takes git 2.38")
	}
	return treeID, err
}
