package devcode

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/org/magpie-action/internal/read/harness"
)

// A Pair is one function on both sides. One of the two is nil for a function
// that was added or removed.
type Pair struct {
	// Name is base's name for it, or else head's, with as much of its signature
	// and file as sets it apart within its architecture.
	Name, Arch string
	Base, Head *Function
}

// Differs reports whether the sides use different amounts of anything.
func (p *Pair) Differs() bool {
	return p.Base == nil || p.Head == nil || !maps.Equal(p.Base.Usage, p.Head.Usage)
}

// identities are the ways to know a function again, the surest first. The last
// two outlast a change of its parameters, and of its tile sizes.
var identities = []func(*Function) string{
	func(f *Function) string { return f.File + "\x00" + f.Signature },
	func(f *Function) string { return f.Signature },
	func(f *Function) string { return f.Name },
	func(f *Function) string { return harness.KernelFamily(f.Name) },
}

// Compare pairs the functions of two builds, and sorts the pairs by
// architecture and name. A function that several files hold alike counts once.
func Compare(base, head []Function) []Pair {
	var pairs []Pair
	left := [2][]*Function{pointers(base), pointers(head)}
	for _, identity := range identities {
		if len(left[0]) == 0 || len(left[1]) == 0 {
			break
		}
		groups := map[[2]string][2][]*Function{}
		for side, functions := range left {
			for _, f := range functions {
				key := [2]string{f.Arch, identity(f)}
				g := groups[key]
				g[side] = append(g[side], f)
				groups[key] = g
			}
		}
		left = [2][]*Function{}
		for _, g := range groups {
			// With unequal numbers it is in doubt which became which.
			if len(g[0]) != len(g[1]) {
				left[0], left[1] = append(left[0], g[0]...), append(left[1], g[1]...)
				continue
			}
			slices.SortFunc(g[0], compareCopies)
			slices.SortFunc(g[1], compareCopies)
			for i := range g[0] {
				pairs = append(pairs, Pair{Base: g[0][i], Head: g[1][i]})
			}
		}
	}
	for _, f := range left[0] {
		pairs = append(pairs, Pair{Base: f})
	}
	for _, f := range left[1] {
		pairs = append(pairs, Pair{Head: f})
	}
	slices.SortFunc(pairs, func(a, b Pair) int { return compareCopies(a.first(), b.first()) })
	return named(withoutCopies(pairs))
}

func (p *Pair) first() *Function { return cmp.Or(p.Base, p.Head) }

func pointers(functions []Function) []*Function {
	list := make([]*Function, len(functions))
	for i := range functions {
		list[i] = &functions[i]
	}
	return list
}

func compareCopies(a, b *Function) int {
	return cmp.Or(compareFunctions(a, b), cmp.Compare(a.File, b.File))
}

// withoutCopies drops each pair that says nothing new: the same as another, or
// one more or fewer copy of a function that is paired.
func withoutCopies(pairs []Pair) []Pair {
	type key struct{ arch, signature, base, head string }
	keyOf := func(f, base, head *Function) key {
		k := key{arch: f.Arch, signature: f.Signature}
		if base != nil {
			k.base = fmt.Sprint(base.Usage)
		}
		if head != nil {
			k.head = fmt.Sprint(head.Usage)
		}
		return k
	}
	seen := map[key]bool{}
	for _, p := range pairs {
		if p.Base != nil && p.Head != nil {
			seen[keyOf(p.Base, p.Base, nil)], seen[keyOf(p.Head, nil, p.Head)] = true, true
		}
	}
	return slices.DeleteFunc(pairs, func(p Pair) bool {
		k := keyOf(p.first(), p.Base, p.Head)
		was := seen[k]
		seen[k] = true
		return was
	})
}

func named(pairs []Pair) []Pair {
	uses := map[[2]string]int{}
	for _, p := range pairs {
		f := p.first()
		uses[[2]string{f.Arch, f.Name}]++
		if f.Signature != f.Name {
			uses[[2]string{f.Arch, f.Signature}]++
		}
	}
	for i := range pairs {
		p, f := &pairs[i], pairs[i].first()
		namesakes, copies := uses[[2]string{f.Arch, f.Name}], uses[[2]string{f.Arch, f.Signature}]
		if p.Arch, p.Name = f.Arch, f.Name; namesakes > copies {
			p.Name = f.Signature
		}
		if copies > 1 {
			p.Name += " in " + f.File
		}
	}
	return pairs
}

// SortByWeight puts first the pairs that differ in what costs most time, and
// among those the ones that differ most. A function of one side alone weighs
// only by what it keeps in memory.
func SortByWeight(pairs []Pair) {
	metrics := Metrics()
	gap := func(p *Pair, metric string) int64 {
		if p.Base != nil && p.Head != nil {
			b, h := p.Base.Usage[metric], p.Head.Usage[metric]
			return max(b-h, h-b)
		}
		if Costly(metric) {
			return p.first().Usage[metric]
		}
		return 0
	}
	slices.SortStableFunc(pairs, func(a, b Pair) int {
		for _, metric := range metrics {
			if order := cmp.Compare(gap(&b, metric), gap(&a, metric)); order != 0 {
				return order
			}
		}
		return 0
	})
}
