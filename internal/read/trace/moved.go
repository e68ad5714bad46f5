package trace

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
)

// A Move is one kernel on both sides. A side that never ran it has zeros.
type Move struct {
	Name      string  `json:"name"`
	Base      float64 `json:"base_us"`
	Head      float64 `json:"head_us"`
	BaseCalls int     `json:"base_calls"`
	HeadCalls int     `json:"head_calls"`
}

// Moved returns the n kernels whose total time changed most, largest change
// first, whether or not they are in either side's top. It returns nothing if a
// side is nil.
func Moved(base, head *Analysis, n int) []Move {
	if base == nil || head == nil {
		return nil
	}
	var moves []Move
	index := map[string]int{}
	for _, k := range base.All {
		index[k.Name] = len(moves)
		moves = append(moves, Move{Name: k.Name, Base: k.Total, BaseCalls: k.Calls})
	}
	for _, k := range head.All {
		if i, ok := index[k.Name]; ok {
			moves[i].Head, moves[i].HeadCalls = k.Total, k.Calls
		} else {
			moves = append(moves, Move{Name: k.Name, Head: k.Total, HeadCalls: k.Calls})
		}
	}
	moves = slices.DeleteFunc(moves, func(m Move) bool { return m.Base == m.Head })
	slices.SortFunc(moves, func(a, b Move) int {
		return cmp.Or(cmp.Compare(math.Abs(b.Head-b.Base), math.Abs(a.Head-a.Base)), cmp.Compare(a.Name, b.Name))
	})
	return moves[:max(0, min(n, len(moves)))]
}

// Caveats returns what a reader of [Moved] should know about these two.
func Caveats(base, head *Analysis) (all []string) {
	if base == nil || head == nil {
		return nil
	}
	if base.NumRanks != head.NumRanks {
		all = append(all, fmt.Sprintf("times are added up over ranks, and base has %d where head has %d", base.NumRanks, head.NumRanks))
	}
	if base.Unlisted+head.Unlisted > 0 {
		all = append(all, fmt.Sprintf("only each side's %d longest kernels are compared", maxListed))
	}
	return all
}

// Change returns "added", "removed" or a signed percentage of base's time.
func (m Move) Change() string {
	switch {
	case m.BaseCalls == 0:
		return "added"
	case m.HeadCalls == 0:
		return "removed"
	case m.Base == 0:
		return ""
	}
	return fmt.Sprintf("%+.1f%%", (m.Head/m.Base-1)*100)
}

// A Comparison is an [Analysis], and what moved since another if there was one.
type Comparison struct {
	*Analysis
	BaseTotal *float64 `json:"base_total_duration_us,omitempty"`
	Moved     []Move   `json:"moved,omitzero"`
	Warnings  []string `json:"warnings,omitempty"`
}

// Compare analyzes the traces in headDir and, unless baseDir is empty, lists the
// top k kernels that moved since those. The errors of base's files join head's.
func Compare(ctx context.Context, baseDir, headDir string, o Options) (c Comparison, err error) {
	if c.Analysis, err = Analyze(ctx, headDir, o); err != nil || baseDir == "" {
		return c, err
	}
	base, err := Analyze(ctx, baseDir, o)
	if err != nil {
		return c, fmt.Errorf("base's traces: %w", err)
	}
	for _, problem := range base.Errors {
		c.Errors = append(c.Errors, "base's "+problem)
	}
	c.Warnings = Caveats(base, c.Analysis)
	c.BaseTotal, c.Moved = &base.Total, append([]Move{}, Moved(base, c.Analysis, o.TopK)...)
	return c, nil
}
