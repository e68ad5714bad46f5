package config

import (
	"fmt"
	"strings"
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

// fields reads a map and returns the known keys that it sets. A key with no
// value counts as absent.
func (v value) fields(known fields) map[string]value {
	got := map[string]value{}
	for _, e := range v.entries() {
		switch read, ok := known[e.key]; {
		case !ok:
			v.unknownKey(e, known)
		case !isNull(e.node):
			got[e.key] = e
			read(e)
		case e.node.Value == "" && v.key != "" && e.key != "rules":
			// An outright null is deliberate, and so is a list that was commented out.
			e.warnf("%s has no value, so it has no effect: give it one, or remove it", e.key)
		}
	}
	return got
}

func (v value) unknownKey(e value, readers fields) {
	if len(v.l.problems) > maxNotes || !v.strict && len(v.l.warnings) > maxNotes {
		return // spares the search, since nothing more is shown
	}
	known := sortedKeys(readers)
	near := nearest(e.key, known)
	holdsAnchors := strings.HasPrefix(e.key, "x-") || strings.HasPrefix(e.key, ".") || e.node.Anchor != "" && near == ""
	if v.key == "" && holdsAnchors {
		return
	}
	remedy := "use " + either(known)
	if _, misplaced := gateFields(&Gate{})[e.key]; misplaced && !v.strict {
		remedy = "move it under gate"
	} else if near != "" {
		remedy = "did you mean " + near + "?"
	}
	where := "in " + v.name()
	if v.key == "" {
		where = "at the top level"
	}
	text := fmt.Sprintf("unknown key %s %s: %s", quote(e.key), where, remedy)
	if v.strict {
		e.errorf("%s", text)
		return
	}
	e.warnf("%s", text)
	v.l.add(&v.l.unknown, e.line, "warning: %s", text)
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
