package git

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/org/magpie-action/internal/usage"
)

// A Link is a commit in a history.
type Link struct {
	SHA             string
	Parents         []string
	Author, Subject string
}

// maxHistory is several years of the busiest kernel library.
const maxHistory = 200_000

// Line returns the commits that lead from base to its descendant head, both
// among them and oldest first. At a merge it follows the first parent that
// descends from base, so each commit holds all the work of the one before.
func (r *Repo) Line(ctx context.Context, base, head string) ([]Link, error) {
	links, err := r.links(ctx, "--topo-order", "--max-count="+strconv.Itoa(maxHistory+1), head, "^"+base)
	if err != nil {
		return nil, err
	}
	if len(links) > maxHistory {
		return nil, usage.Errorf("over %d commits lie between %s and %s: choose a later base", maxHistory, short(base), short(head))
	}
	first, err := r.links(ctx, "--max-count=1", base)
	if err != nil {
		return nil, err
	}
	cuts := r.shallow()
	reached := map[string]Link{base: first[0]}
	before := func(l Link) int {
		return slices.IndexFunc(l.Parents, func(sha string) bool { return reached[sha].SHA != "" })
	}
	for _, l := range slices.Backward(links) {
		if slices.Contains(cuts, l.SHA) {
			return nil, usage.Errorf("cannot list the commits from %s to %s because %w: %s", short(base), short(head), ErrShallow, deepen)
		}
		if before(l) >= 0 {
			reached[l.SHA] = l
		}
	}
	l, ok := reached[head]
	if !ok {
		return nil, usage.Errorf("%s is not in the history of %s", short(base), short(head))
	}
	line := []Link{l}
	for l.SHA != base {
		l = reached[l.Parents[before(l)]]
		line = append(line, l)
	}
	slices.Reverse(line)
	return line, nil
}

func (r *Repo) links(ctx context.Context, args ...string) ([]Link, error) {
	// The fields are cut short by git, since a commit's subject has no limit.
	out, err := r.git.run(ctx, slices.Concat([]string{"rev-list", "--format=%P%x00%<(80,trunc)%an%x00%<(200,trunc)%s%x00"}, args, []string{"--"})...)
	return parseLinks(out), err
}

// parseLinks reads the output of the rev-list that [Repo.links] runs.
func parseLinks(out string) (links []Link) {
	for fields := range slices.Chunk(strings.Split(out, "\x00"), 3) {
		// Git puts "commit" and the SHA ahead of the format.
		if ids := strings.Fields(fields[0]); len(fields) == 3 && len(ids) > 1 {
			links = append(links, Link{ids[1], ids[2:], strings.TrimSpace(fields[1]), strings.TrimSpace(fields[2])})
		}
	}
	return links
}
