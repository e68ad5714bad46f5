package config

import (
	"bytes"
	"errors"
	"io"
	"regexp"
	"sort"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"gopkg.in/yaml.v3"
)

// document parses data and returns its root, once it is known to be safe to walk.
func (l *loader) document(data []byte) (value, bool) {
	if len(data) > MaxSize {
		l.errorf(1, "the file is larger than the limit of %s: share settings with anchors or a matrix", mebibytes(MaxSize))
		return value{}, false
	}
	lines := splitLines(data)
	for i, line := range lines {
		if !utf8.ValidString(line) || strings.ContainsRune(line, 0) {
			l.errorf(i+1, "the text is not UTF-8: save the file as UTF-8")
			return value{}, false
		}
	}
	docs, err := decode(lines)
	if err != nil {
		l.syntaxError(lines, err)
		return value{}, false
	}
	if len(docs) == 0 {
		docs = append(docs, &yaml.Node{Kind: yaml.MappingNode})
	}
	if len(docs) > 1 {
		l.errorf(docs[1].Line, "a second YAML document starts here: remove the --- above it")
	}
	a := audit{loader: l, source: lines, extents: map[*yaml.Node]extent{}}
	a.walk(docs[0], 0)
	return value{l: l, node: docs[0], line: docs[0].Line}, !a.unsafe
}

// splitLines returns the lines of data, with their ends, as UTF-8 without a
// byte order mark. Windows PowerShell writes UTF-16.
func splitLines(data []byte) []string {
	if text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data); err == nil {
		data = text
	}
	data = bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n"))
	data = bytes.ReplaceAll(data, []byte("\r"), []byte("\n"))
	return strings.SplitAfter(string(data), "\n")
}

// decode returns the roots of the first two documents that are not empty.
func decode(lines []string) (docs []*yaml.Node, err error) {
	dec := yaml.NewDecoder(strings.NewReader(strings.Join(lines, "")))
	for len(docs) < 2 {
		var doc yaml.Node
		if err := dec.Decode(&doc); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		if len(doc.Content) == 1 && !isNull(doc.Content[0]) {
			docs = append(docs, doc.Content[0])
		}
	}
	return docs, nil
}

// syntaxError reports err at the line that causes it. The parser names the
// line where the enclosing block began, or none, so this looks for the
// shortest start of the file that fails in the same way.
func (l *loader) syntaxError(lines []string, err error) {
	at := sort.Search(len(lines)-1, func(i int) bool {
		_, e := decode(lines[:i+1])
		return e != nil && e.Error() == err.Error()
	})
	cause := regexp.MustCompile(`^yaml: (line \d+: )?`).ReplaceAllString(err.Error(), "")
	l.errorf(at+1, "not valid YAML (%s): %s", shorten(cause), syntaxRemedy(lines[at], cause))
}

func syntaxRemedy(line, cause string) string {
	for _, hint := range []struct{ line, cause, remedy string }{
		{`^(<{7}|={7}|>{7})`, "", "resolve the merge conflict"},
		{`^ *\t`, "", "indent with spaces, not tabs"},
		{`\x{a0}`, "", "replace the no-break spaces with plain ones"},
		{`[“”‘’]`, "", "replace the curly quotes with straight ones"},
		{``, "unknown anchor", "define the anchor first, or put quotes around a value that starts with *"},
		{`(^|[\s\[,])\*[^\w]`, "", "put quotes around a value that starts with *"},
		{`(^|[\s\[,])!`, "", "put quotes around a value that starts with !"},
		{`[\[{].*\$\{`, "expected ','", "put quotes around a value that holds ${…} inside [ ] or { }"},
		{``, "escape", "use single quotes around text that holds a backslash"},
		{``, "expected ','", "close the bracket, and put quotes around values that hold [ ] { } ? or a comma"},
		{``, "end of stream", "close the quote"},
		{``, "control characters", "remove them"},
		{`: .*:(\s|$)`, "mapping values", `put quotes around a value that holds ": "`},
	} {
		if strings.Contains(cause, hint.cause) && regexp.MustCompile(hint.line).MatchString(line) {
			return hint.remedy
		}
	}
	return "check the indentation, colons and quotes here and on the line above"
}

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
	case !tagged && n.Kind == yaml.ScalarNode && a.startsWithBang(n):
		a.errorf(n.Line, "YAML drops the ! before %s: put quotes around a value that starts with !", quote(n.Value))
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
