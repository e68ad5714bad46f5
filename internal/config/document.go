package config

import (
	"bytes"
	"errors"
	"fmt"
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
		if problem := checkText(line); problem != "" {
			l.errorf(i+1, "%s", problem)
			return value{}, false
		}
	}
	feed := &lineReader{lines: lines}
	docs, err := decode(feed)
	if err != nil {
		l.syntaxError(lines[:min(feed.done+1, len(lines))], err)
		return value{}, false
	}
	if len(docs) == 0 {
		l.errorf(1, "the file is empty: add to it, or remove it")
		return value{}, false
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

// checkText returns what is wrong with a line that was saved or pasted badly.
func checkText(line string) string {
	if !utf8.ValidString(line) || strings.ContainsRune(line, 0) {
		return "the text is not UTF-8: save the file as UTF-8"
	}
	// YAML takes a no-break space for a letter, and so joins it to the key.
	before, _, found := strings.Cut(line, "\u00a0")
	key := strings.TrimLeft(before, " -")
	if found && (key == "" || strings.HasSuffix(key, ":") && !strings.ContainsAny(key, " #")) {
		return "the line has a no-break space, as in text copied from a web page: replace it with a plain one"
	}
	return ""
}

// A lineReader gives out a line at a time, and so knows how far the parser got.
type lineReader struct {
	lines        []string
	done, offset int
}

func (r *lineReader) Read(p []byte) (int, error) {
	if r.done == len(r.lines) {
		return 0, io.EOF
	}
	n := copy(p, r.lines[r.done][r.offset:])
	if r.offset += n; r.offset == len(r.lines[r.done]) {
		r.done, r.offset = r.done+1, 0
	}
	return n, nil
}

// decode returns the roots of the first two documents that are not empty.
func decode(r io.Reader) (docs []*yaml.Node, err error) {
	dec := yaml.NewDecoder(r)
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
	failure := func(i int) string {
		// The parser cannot name its first line, so that is left blank.
		_, err := decode(io.MultiReader(strings.NewReader("\n"), &lineReader{lines: lines[:i+1]}))
		return fmt.Sprint(err)
	}
	whole := failure(len(lines) - 1)
	failsBy := func(i int) bool { return failure(i) == whole }
	// The cause is mostly among the last lines that the parser read.
	from := max(0, len(lines)-4)
	if failsBy(from) {
		from = 0
	}
	at := from + sort.Search(len(lines)-1-from, func(i int) bool { return failsBy(from + i) })
	cause := regexp.MustCompile(`^yaml: (line \d+: )?`).ReplaceAllString(err.Error(), "")
	l.errorf(at+1, "not valid YAML (%s): %s", shorten(cause), syntaxRemedy(lines[at], cause))
}

func syntaxRemedy(line, cause string) string {
	for _, hint := range []struct{ line, cause, remedy string }{
		{`^(<{7}|={7}|>{7})`, "", "resolve the merge conflict"},
		{`^ *\t`, "", "indent with spaces, not tabs"},
		{"^ *```", "", "remove the Markdown code fence"},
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
