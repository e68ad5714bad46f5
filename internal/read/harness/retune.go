package harness

import (
	"cmp"
	"slices"
	"strings"
)

// Some outputs name a row after its implementation, and nothing in one side's
// output says which part of the name a retuning may change. So such rows note
// what they have in common, and are matched once both sides are known.

// A kinship is what outlasts a change of a row's implementation.
type kinship struct {
	family  string // empty if the row's name is its whole identity
	ordered bool   // the output says in what order the family ran
	turn    uint64 // the row's place in that order
}

// ranAt notes one of the row's turns, of which the earliest counts.
func (k *kinship) ranAt(turn uint64) {
	if !k.ordered || turn < k.turn {
		k.ordered, k.turn = true, turn
	}
}

// A family lists the measured rows that may stand in for one another.
type family struct {
	names   []string
	ordered bool // names are in the order in which they first ran
}

func families(measured []*row) map[string]family {
	slices.SortStableFunc(measured, func(a, b *row) int { return cmp.Compare(a.turn, b.turn) })
	all := map[string]family{}
	for _, r := range measured {
		f := all[r.family]
		all[r.family] = family{append(f.names, r.name), r.ordered && (f.ordered || f.names == nil)}
	}
	return all
}

// pairRetuned gives each of r's rows that is another implementation of a row of
// other that row's name. The name that it had becomes its label, unless it has
// one. Rows are left alone where it is in doubt which is which.
func (r *Result) pairRetuned(other *Result) {
	renamed := map[string]string{}
	for key, ours := range r.families {
		from, to := ours.match(other.families[key])
		for i := range from {
			if from[i] != to[i] {
				renamed[from[i]] = to[i]
			}
		}
	}
	if len(renamed) == 0 || r.wouldCollide(renamed) {
		return
	}
	for i, m := range r.Measurements {
		if _, ok := renamed[m.Name]; ok {
			r.Measurements[i].Label = cmp.Or(m.Label, m.Name)
		}
	}
	r.rename(renamed)
}

// match returns rows of f, and the row of theirs that each stands for. It takes
// only families of one size, so a row that was dropped or split still shows.
func (f family) match(theirs family) (from, to []string) {
	if len(f.names) != len(theirs.names) {
		return nil, nil
	}
	keptHere, from := partition(f.names, theirs.names)
	keptThere, to := partition(theirs.names, f.names)
	switch {
	case f.ordered && theirs.ordered && slices.Equal(keptHere, keptThere):
		// A name that both have may mislead: with tiles twice as large, each
		// shape gets the grid that the shape before it had.
		return f.names, theirs.names
	case len(from) == 1:
		return from, to
	}
	return nil, nil
}

// partition splits names into those that others has too, and the rest.
func partition(names, others []string) (shared, own []string) {
	sorted := slices.Sorted(slices.Values(others))
	for _, name := range names {
		if _, ok := slices.BinarySearch(sorted, name); ok {
			shared = append(shared, name)
		} else {
			own = append(own, name)
		}
	}
	return shared, own
}

// wouldCollide reports whether a new name is that of a row that keeps its own.
func (r *Result) wouldCollide(renamed map[string]string) bool {
	taken := map[string]bool{}
	for _, name := range renamed {
		_, freed := renamed[name]
		taken[name] = !freed
	}
	return slices.ContainsFunc(r.Measurements, func(m Measurement) bool { return taken[m.Name] }) ||
		slices.ContainsFunc(slices.Concat(r.Failed, r.Skipped), func(row Row) bool { return taken[row.Name] })
}

// elementType matches the types of data among template arguments.
var elementType = lazyRegexp(`(?i)\b_*(?:nv_|hip_)?(?:double|t?float\w*|b?half\w*|bfloat\w*|[bt]?fp?(?:4|6|8|16|32|64)\w*|u?int(?:4|8)_t|char|short|complex)\b`)

// KernelFamily returns a GPU kernel's name less its template arguments, but for
// the types of data among them: those belong to the problem.
func KernelFamily(name string) string {
	var outside, inside strings.Builder
	depth := 0
	for _, r := range name {
		switch {
		case r == '<':
			depth++
			inside.WriteByte(' ')
		case r == '>' && depth > 0:
			depth--
			inside.WriteByte(' ')
		case depth > 0:
			inside.WriteRune(r)
		default:
			outside.WriteRune(r)
		}
	}
	types := elementType().FindAllString(inside.String(), -1)
	slices.Sort(types)
	return outside.String() + "<" + strings.Join(slices.Compact(types), ",") + ">"
}
