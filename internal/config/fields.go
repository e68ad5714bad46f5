package config

import (
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// fields holds a reader for each key that a map may have.
type fields map[string]func(value)

// set makes a field that stores what it reads.
func set[T any](dst *T, read func(value) T) func(value) {
	return func(v value) { *dst = read(v) }
}

// check makes a field that is read only for its problems.
func check[T any](read func(value) T) func(value) {
	return func(v value) { read(v) }
}

// later is the field of a key that is read after its siblings.
func later(value) {}

// checks holds the keys without which less is checked. One that has no value is a
// slip, such as a pattern that YAML took for a comment.
var checks = []string{"testcase_command", "bench_command", "fail_pattern", "outputs", "threshold", "on_inconclusive"}

// fields reads a map and returns the known keys that it sets. A key with no
// value counts as absent.
func (v value) fields(known fields) map[string]value {
	got := map[string]value{}
	entries := v.entries()
	for _, e := range entries {
		switch read, ok := known[e.key]; {
		case !ok:
			v.unknownKey(e, known, entries)
		case !isNull(e.node):
			got[e.key] = e
			read(e)
		case e.node.Value != "" || v.key == "" || e.key == "rules":
			// An outright null is deliberate, and so is a list that was commented out.
		case slices.Contains(checks, e.key):
			e.errorf("%s has no value: give it one, in quotes if it starts with #, or remove it", e.key)
		default:
			e.warnf("%s has no value, so it has no effect: give it one, or remove it", e.key)
		}
	}
	return got
}

// unknownKey refuses e, one of v's entries, unless it is free for the user's own use.
func (v value) unknownKey(e value, readers fields, entries []value) {
	top := v.key == ""
	if strings.HasPrefix(e.key, "x-") || top && strings.HasPrefix(e.key, ".") {
		return
	}
	if len(v.l.refused) == maxSalvaged {
		v.l.refusals++ // this spares the search, since nothing more is shown
		return
	}
	known := sortedKeys(readers)
	near := nearest(e.key, known)
	if top && e.node.Anchor != "" && near == "" {
		return
	}
	remedy := "start a key of your own with x-, or use " + either(known)
	if _, ofGate := gateFields(&Gate{})[e.key]; ofGate && v.key != "serving" && v.key != "a rule" {
		remedy = "move it under gate"
	} else if near != "" {
		remedy = "did you mean " + near + "?"
	}
	where := "in " + v.name()
	if top {
		where = "at the top level"
	}
	e.errorf("unknown key %s %s: %s", quote(e.key), where, remedy)

	const mostSlips = 2 // letters, which is what two that are swapped count as
	if near != "" && levenshtein.ComputeDistance(foldKey(e.key), near) <= mostSlips &&
		!slices.ContainsFunc(entries, func(other value) bool { return other.key == near }) {
		v.l.misspelt = append(v.l.misspelt, misspelling{e.at, near})
	}
}

// listOf makes a reader of a list, or of one value alone, that skips empty items.
func listOf[T any](read func(value) T) func(value) []T {
	return func(v value) []T {
		var list []T
		for _, item := range v.items() {
			if !isNull(item.node) {
				list = append(list, read(item))
			}
		}
		return list
	}
}

// mapOf makes a reader of a map whose keys are the user's own.
func mapOf[T any](read func(value) T) func(value) map[string]T {
	return func(v value) map[string]T {
		var m map[string]T
		for _, e := range v.entries() {
			if m == nil {
				m = map[string]T{}
			}
			m[e.key] = read(e)
		}
		return m
	}
}

// optional makes a reader for a key whose absence differs from its zero.
func optional[T any](read func(value) T) func(value) *T {
	return func(v value) *T { return new(read(v)) }
}
