package harness

import (
	"slices"
	"strings"

	"github.com/org/magpie-action/internal/glob"
)

// matches reports whether the entry applies to a metric of a benchmark. One
// written NAME::METRIC applies only to the benchmarks that match NAME.
func (m Metric) matches(name, metric string) bool {
	return glob.Name(m.Match, metric) || strings.Contains(m.Match, "::") && glob.Name(m.Match, name+"::"+metric)
}

// isResult reports whether the entry marks its metric as one to judge.
func (m Metric) isResult() bool {
	return m.Better == Lower || m.Better == Higher || m.Gate != nil && *m.Gate
}

// A metricIndex finds the first entry of [Options.Metrics] that matches, without
// trying each of a thousand for each of thousands of cases. It files an entry
// under a few bytes of its text, which whatever it matches must hold too.
type metricIndex struct {
	entries []Metric
	byPiece map[string][]int // ascending
	always  []int            // the entries with too little text to be filed
}

const pieceLength = 4

func newMetricIndex(entries []Metric) metricIndex {
	x := metricIndex{entries: entries, byPiece: map[string][]int{}}
	uses := map[string]int{}
	for _, m := range entries {
		for _, piece := range pieces(m.Match) {
			uses[piece]++
		}
	}
	for i, m := range entries {
		own := pieces(m.Match)
		if len(own) == 0 {
			x.always = append(x.always, i)
			continue
		}
		rarest := slices.MinFunc(own, func(a, b string) int { return uses[a] - uses[b] })
		x.byPiece[rarest] = append(x.byPiece[rarest], i)
	}
	return x
}

// pieces returns every run of pieceLength bytes in a pattern that holds no star.
func pieces(pattern string) []string {
	var all []string
	for literal := range strings.SplitSeq(pattern, "*") {
		for i := 0; i+pieceLength <= len(literal); i++ {
			all = append(all, literal[i:i+pieceLength])
		}
	}
	return all
}

// first returns the first entry that matches, or the zero Metric.
func (x metricIndex) first(name, metric string) Metric {
	found := len(x.entries)
	try := func(candidates []int) {
		for _, i := range candidates {
			if i >= found {
				return
			}
			if x.entries[i].matches(name, metric) {
				found = i
			}
		}
	}
	try(x.always)
	if len(x.byPiece) > 0 {
		text := name + "::" + metric
		for i := 0; i+pieceLength <= len(text); i++ {
			try(x.byPiece[text[i:i+pieceLength]])
		}
	}
	if found == len(x.entries) {
		return Metric{}
	}
	return x.entries[found]
}
