package config

import (
	"strings"
	"unicode/utf8"

	"gopkg.in/yaml.v3"
)

// An audit visits each node once, whatever the aliases, to find what the YAML
// parser lets through: bombs, cycles and text that was taken for a tag.
type audit struct {
	*loader
	source  []string
	extents map[*yaml.Node]extent // of the anchored nodes that are complete
	unsafe  bool
}

// An extent measures a node as if its aliases were written out.
type extent struct{ bytes, depth int }

func (a *audit) walk(n *yaml.Node, depth int) extent {
	// Each node counts for a few bytes, since it costs more to read than they do.
	e := extent{bytes: len(n.Value) + 4, depth: 1}
	if n.Kind == yaml.AliasNode {
		var complete bool
		if e, complete = a.extents[n.Alias]; !complete {
			a.refuse(n, "the alias *%s is inside its own anchor: remove it", shorten(n.Value))
		}
	}
	if depth+e.depth > maxDepth {
		a.refuse(n, "values nest deeper than the limit of %d: flatten them", maxDepth)
	}
	a.checkTag(n)
	a.checkQuotes(n)
	for _, child := range n.Content {
		if a.unsafe {
			break
		}
		c := a.walk(child, depth+1)
		e = extent{e.bytes + c.bytes, max(e.depth, c.depth+1)}
		if e.bytes > maxExpanded {
			a.refuse(child, "aliases expand the file past the limit of %s: use fewer aliases of aliases", mebibytes(maxExpanded))
		}
	}
	if n.Anchor != "" {
		a.extents[n] = e
	}
	return e
}

func (a *audit) refuse(n *yaml.Node, format string, args ...any) {
	if !a.unsafe {
		a.errorf(n.Line, format, args...)
	}
	a.unsafe = true
}

// checkTag refuses a leading !, which YAML would drop from `!docs/**` and from
// `! grep FAIL log`. A lone ! leaves no trace in the node, only in the source.
func (a *audit) checkTag(n *yaml.Node) {
	tagged := n.Style&yaml.TaggedStyle != 0
	switch {
	case tagged && !strings.HasPrefix(n.Tag, "!!"):
		a.errorf(n.Line, "YAML reads %s as a tag: put quotes around a value that starts with !", quote(n.Tag))
		n.Value = strings.TrimSpace(n.Tag + " " + n.Value) // as it was meant, so that this is its only problem
	case !tagged && n.Kind == yaml.ScalarNode && a.startsWithBang(n):
		a.errorf(n.Line, "YAML drops the ! before %s: put quotes around a value that starts with !", quote(n.Value))
	}
}

// checkQuotes refuses the quotes of a word processor, which YAML would keep as
// part of the value.
func (a *audit) checkQuotes(n *yaml.Node) {
	if first, _ := utf8.DecodeRuneInString(n.Value); n.Kind == yaml.ScalarNode && n.Style == 0 && strings.ContainsRune("“”„‘’", first) {
		a.errorf(n.Line, "%s is in curly quotes: replace them with straight ones", shorten(n.Value))
	}
}

func (a *audit) startsWithBang(n *yaml.Node) bool {
	// Columns count characters, so finding one is linear in the line's length.
	const farthest = 200
	if n.Line < 1 || n.Line > len(a.source) || n.Column > farthest {
		return false
	}
	column := 0
	for _, r := range a.source[n.Line-1] {
		if column++; column >= n.Column {
			return r == '!'
		}
	}
	return false
}
