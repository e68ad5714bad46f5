package report

import (
	"cmp"
	"slices"

	"github.com/org/magpie-action/internal/plain"
)

// An htmlFailure is the cases that share a reason and a log.
type htmlFailure struct {
	Failed    bool // or else the log is that of a base which does not work
	Text, Log string
}

// An htmlKernel is what a kernel's cases share.
type htmlKernel struct {
	Name, ChangedFiles string
	BaseCached         bool
	BaseLog, HeadLog   string
	Alone              bool // there is no base
}

// log returns the end of s, while the page has room for logs.
func (h *htmlWriter) log(s string) string {
	if s == "" {
		return ""
	}
	if h.logsLeft <= 0 {
		return "Left out to fit. The JSON report has this log."
	}
	s = plain.Tail(plain.Block(s), htmlLog)
	h.logsLeft -= len(s)
	return s
}

func (h *htmlWriter) addFailures(p *htmlPage) {
	failed, _, _ := split(h.rows)
	ofHead := faults(failed)
	all := slices.Concat(ofHead, faults(h.rows[len(failed):]))
	for i, g := range all[:min(len(all), htmlItems)] {
		f := htmlFailure{i < len(ofHead), h.failure(g), h.log(g.key.log)}
		if i < openFailures {
			p.Failures = append(p.Failures, f)
		} else {
			p.MoreFailures = append(p.MoreFailures, f)
		}
	}
	if n := len(all) - htmlItems; n > 0 {
		p.FailuresLeftOut = plain.Count(n, "more failure")
	}
}

type kernelKey struct{ id, target string }

// kernels lists the kernels that have something to show, in the order of their
// worst cases, so that the logs left out are those that matter least.
func (h *htmlWriter) kernels() []htmlKernel {
	rank := map[kernelKey]int{} // negative, so that a kernel with no case is last
	for i, w := range slices.Backward(h.rows) {
		rank[kernelKey{w.Kernel, w.Target}] = i - len(h.rows)
	}
	sorted := slices.SortedStableFunc(slices.Values(h.Kernels), func(a, b Kernel) int {
		return cmp.Compare(rank[kernelKey{a.ID, a.Target}], rank[kernelKey{b.ID, b.Target}])
	})
	var out []htmlKernel
	for _, k := range sorted {
		if k.BaseLog != "" || k.HeadLog != "" || len(k.ChangedFiles) > 0 {
			out = append(out, htmlKernel{
				h.name(onTarget(k.ID, k.Target)), h.names(k.ChangedFiles), k.BaseCached, h.log(k.BaseLog), h.log(k.HeadLog),
				h.single() || h.Mode == modeRank,
			})
		}
	}
	return out
}
