package config

import (
	"fmt"

	"gopkg.in/yaml.v3"
)

// A value is a node of the file, with what is needed to complain about it. Its
// methods report what is wrong and then return a zero, so that reading goes on.
type value struct {
	l    *loader
	node *yaml.Node // never an alias
	line int
	key  string // the nearest key above it, or "" for the root
	at   position
}

func (v value) child(key string, line int, n *yaml.Node) value {
	at := position{v.node, n}
	if n.Kind == yaml.AliasNode {
		n = n.Alias
	}
	return value{l: v.l, node: n, line: line, key: key, at: at}
}

func (v value) errorf(format string, args ...any) {
	v.l.errorf(v.line, format, args...)
	v.refuse()
}

// refuse marks the value for [Salvage] to leave out.
func (v value) refuse() {
	if len(v.l.refused) < maxSalvaged {
		v.l.refused = append(v.l.refused, v.at)
	}
}

func (v value) warnf(format string, args ...any) {
	v.l.add(&v.l.warnings, v.line, format, args...)
}

// name is what messages call the value.
func (v value) name() string {
	if v.key == "" {
		return "the file"
	}
	return shorten(v.key)
}

// invalid reports the value with its remedy.
func (v value) invalid(format string, args ...any) {
	found := quote(v.node.Value)
	switch {
	case v.node.Kind == yaml.MappingNode:
		found = "a map"
	case v.node.Kind == yaml.SequenceNode:
		found = "a list"
	case v.node.Value == "":
		found = "empty"
	}
	v.errorf("%s is %s: %s", v.name(), found, fmt.Sprintf(format, args...))
}

func isNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.ShortTag() == "!!null" }

func (v value) isMap() bool  { return v.node.Kind == yaml.MappingNode }
func (v value) isList() bool { return v.node.Kind == yaml.SequenceNode }

// items returns the elements of a list. Anything else stands for a list of one.
func (v value) items() []value {
	if !v.isList() {
		return []value{v}
	}
	items := make([]value, len(v.node.Content))
	for i, n := range v.node.Content {
		items[i] = v.child(v.key, n.Line, n)
	}
	return items
}

// entries returns the values of a map in the file's order. What a merge key
// brings in stands at its place, unless the map or an earlier merge has the key.
func (v value) entries() []value {
	if !v.isMap() {
		if !isNull(v.node) {
			v.invalid("write keys and values, as in `key: value`")
		}
		return nil
	}
	written := v.written()
	taken := map[string]bool{}
	for _, e := range written {
		taken[e.key] = true
	}
	var entries []value
	for _, e := range written {
		if e.key != "<<" {
			entries = append(entries, e)
			continue
		}
		for _, source := range e.items() {
			for _, merged := range source.entries() {
				if !taken[merged.key] {
					taken[merged.key] = true
					entries = append(entries, merged)
				}
			}
		}
	}
	return entries
}

// written returns a map's own entries, merge keys among them.
func (v value) written() []value {
	var entries []value
	first := map[string]int{}
	for i := 0; i+1 < len(v.node.Content); i += 2 {
		line := v.node.Content[i].Line
		key := v.child(v.key, line, v.node.Content[i]).node
		e := v.child(key.Value, line, v.node.Content[i+1])
		switch at, repeated := first[e.key]; {
		case key.Kind != yaml.ScalarNode || key.Value == "":
			e.errorf("a key of %s is not a name: put quotes around a value that starts with { or [", v.name())
		case repeated:
			e.errorf("%s is already set on line %d: keep one of the two", e.name(), at)
		default:
			first[e.key] = line
			entries = append(entries, e)
		}
	}
	return entries
}

// get returns the value of a key that is set. It serves a second look at a map
// that has been read.
func (v value) get(key string) (value, bool) {
	if v.isMap() {
		for _, e := range v.entries() {
			if e.key == key && !isNull(e.node) {
				return e, true
			}
		}
	}
	return value{}, false
}
