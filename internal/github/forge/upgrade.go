package forge

import (
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/org/magpie-action/report"
)

// An upgrader gives sizes to a pull request's records of version 1, oldest first.
//
// An acceptance there has the size in the report that it answered. Later reports
// are no guide, since they show any size as accepted. Where the report was too
// large to keep, the acceptance lapses.
type upgrader struct {
	seen map[keyV1]bool
	// earlier holds the regressions of the record before.
	earlier map[keyV1]*report.Case
}

type keyV1 [entrySize]byte

func (u *upgrader) upgrade(r *record) {
	own := regressionsV1(r.Report)
	for i, g := range r.Accepted {
		r.Accepted[i].Cases = nil
		for stored := range slices.Chunk(g.Cases, entrySize) {
			if len(stored) < entrySize || u.seen[keyV1(stored)] {
				continue
			}
			k := keyV1(stored)
			u.seen[k] = true
			c := u.earlier[k]
			if c == nil {
				c = own[k]
			}
			if c != nil {
				r.Accepted[i].Cases = r.Accepted[i].Cases.with(keyOf(c), sizeOf(c))
			}
		}
	}
	u.earlier = own
	if r.Report == nil {
		return
	}
	// Accepting this report must not renew an acceptance at the size that it shows.
	for i := range r.Report.Cases {
		r.Report.Cases[i].Accepted = nil
	}
	r.Open = newRecord(r.Report).Open
	r.unsized = false
}

func regressionsV1(rep *report.Report) map[keyV1]*report.Case {
	cases := map[keyV1]*report.Case{}
	for i := 0; rep != nil && i < len(rep.Cases); i++ {
		if c := &rep.Cases[i]; c.Verdict == report.Regression {
			sum := sha256.Sum256(fmt.Appendf(nil, "%q%q%q%q", c.Target, c.Kernel, c.Name, c.Metric))
			cases[keyV1(sum[:entrySize])] = c
		}
	}
	return cases
}
