package trace

import (
	"cmp"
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
