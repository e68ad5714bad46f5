package rank

import (
	"context"
	"slices"

	"github.com/org/magpie-action/internal/read/harness"
	"github.com/org/magpie-action/internal/worker/measure"
	"github.com/org/magpie-action/internal/worker/runner"
	"github.com/org/magpie-action/internal/worker/side"
)

// MatchSingleRows has a match pair the rows of variants that each report one, whatever
// they call it, since a variant often prints its own name. base and head are the
// variants as they ran alone.
func MatchSingleRows(match, base, head *measure.Kernel) {
	for _, c := range match.Commands {
		to, okBase := onlyRow(base, c.Name)
		from, okHead := onlyRow(head, c.Name)
		if okBase && okHead && from != to {
			b := c.Sides[side.Head]
			b.Runner = &renamer{b.Runner, from, to}
		}
	}
}

// onlyRow returns the name of the one row that a cell of the kernel reported.
func onlyRow(k *measure.Kernel, cell string) (name string, ok bool) {
	i := slices.IndexFunc(k.Commands, func(c *measure.Command) bool { return c.Name == cell })
	if i < 0 {
		return "", false
	}
	r := k.Commands[i].Sides[side.Head].First.Result
	if r == nil || r.Format == harness.Wall || len(r.Measurements) == 0 {
		return "", false
	}
	name = r.Measurements[0].Name
	return name, !slices.ContainsFunc(r.Measurements, func(m harness.Measurement) bool { return m.Name != name })
}

// A renamer gives one row of another runner's results a new name.
type renamer struct {
	runner.Runner
	from, to string
}

func (r *renamer) Run(ctx context.Context, round runner.Round) (runner.Result, error) {
	result, err := r.Runner.Run(ctx, round)
	for i := 0; err == nil && i < len(result.Measurements); i++ {
		if m := &result.Measurements[i]; m.Name == r.from {
			m.Name = r.to
		}
	}
	return result, err
}
