package config

import (
	"slices"
	"strings"
	"unicode"

	"gopkg.in/yaml.v3"
	"mvdan.cc/sh/v3/syntax"
)

// text returns a scalar as it is spelled, so that 1.10 and `no` stay themselves.
func (v value) text() string {
	switch {
	case v.isMap():
		v.invalid(`write text, in quotes if it holds ": " or starts with {`)
	case v.isList():
		v.invalid("write one value, in quotes if it starts with [")
	case strings.ContainsRune(v.node.Value, 0):
		v.invalid("remove the NUL character")
	default:
		return v.node.Value
	}
	return ""
}

// trimmed is text without the space around it, such as the newline of a block.
func (v value) trimmed() string { return strings.TrimSpace(v.text()) }

// word returns a scalar for matching against fixed spellings, or "".
func (v value) word() string {
	if v.node.Kind != yaml.ScalarNode {
		return ""
	}
	return strings.ToLower(strings.TrimSpace(v.node.Value))
}

func (v value) boolean() bool {
	b, ok := parseBool(v.word())
	if !ok {
		v.invalid("use true or false")
	}
	return b
}

func parseBool(word string) (b, ok bool) {
	switch word {
	case "true", "yes", "on", "y", "1":
		return true, true
	case "false", "no", "off", "n", "0":
		return false, true
	}
	return false, false
}

// oneOf makes a reader of a choice, in any letter case.
func oneOf(choices ...string) func(value) string {
	return func(v value) string {
		if word := v.word(); slices.Contains(choices, word) {
			return word
		}
		v.invalid("use %s", either(choices))
		return ""
	}
}

// label returns the name of a kernel, build or target, which ends up in case
// ids, in reports and in the names of files.
func (v value) label() string {
	const longest = 200
	s := v.trimmed()
	switch {
	case v.node.Kind != yaml.ScalarNode:
	case s == "" || s == "." || s == "..":
		v.invalid("give it a name")
	case strings.Contains(s, "/"):
		v.invalid("use a name without a slash, which parts a kernel from its cases")
	case len(s) > longest || strings.ContainsFunc(s, unicode.IsControl):
		v.invalid("use a name of one line and at most %d bytes", longest)
	}
	return s
}

// asKey returns an entry's key as a value that messages call what.
func (v value) asKey(what string) value {
	v.node = &yaml.Node{Kind: yaml.ScalarNode, Value: v.key}
	v.key = what
	return v
}

// variable returns the name of an environment variable.
func (v value) variable() string {
	s := v.trimmed()
	if v.node.Kind == yaml.ScalarNode && !syntax.ValidName(s) {
		v.invalid("a variable's name holds only letters, digits and _, and starts with no digit")
	}
	return s
}

func (v value) env() map[string]string {
	return mapOf(func(e value) string {
		if strings.ContainsAny(e.key, "=:\x00") || strings.ContainsFunc(e.key, unicode.IsSpace) {
			e.asKey("a name in " + v.name()).invalid("write `NAME: value`")
		}
		return e.text()
	})(v)
}
