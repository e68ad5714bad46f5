package slash

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"

	"github.com/org/magpie-action/internal/plain"
)

// A command holds only what its comment says, and the same comment is no command
// once someone quotes it, or Magpie shows it as a log.
func FuzzParse(f *testing.F) {
	f.Add("/magpie")
	f.Add("Fine.\r\n /Magpie\tbenchmark `gemm*` threshold=3% base=v1 target=h100 " + strings.ToUpper(sha))
	f.Add("/magpie bisect approve=all " + sha)
	f.Add("/magpie accept it was  wrong\nfor odd sizes")
	f.Add("/magpie bencmark treshold=1e400%")
	fullSHA := regexp.MustCompile(`\A([0-9a-f]{40}|[0-9a-f]{64})?\z`)
	f.Fuzz(func(t *testing.T, body string) {
		for _, shown := range []string{"> " + strings.ReplaceAll(lineEnds.Replace(body), "\n", "\n> "), plain.Fence(body)} {
			if c, err := Parse(shown); c != nil || err != nil {
				t.Errorf("%q gives %+v, %v", shown, c, err)
			}
		}
		c, err := Parse(body)
		if c == nil {
			return
		}
		switch {
		case err != nil || !slices.Contains(verbs, c.Verb):
			t.Errorf("got %+v, %v", c, err)
		case !fullSHA.MatchString(c.SHA) || !strings.Contains(strings.ToLower(body), c.SHA):
			t.Errorf("it approves %q", c.SHA)
		case c.EveryCommit && (c.Verb != Bisect || !strings.Contains(body, "approve=all")):
			t.Errorf("%s approves every commit", c.Verb)
		case (c.Reason != "") != (c.Verb == Accept) || strings.ContainsAny(c.Reason, "\r\n"):
			t.Errorf("%s has the reason %q", c.Verb, c.Reason)
		case !(0 <= c.Threshold && c.Threshold <= 10):
			t.Errorf("the threshold is %v", c.Threshold)
		}
		if again, err := Parse(written(c)); err == nil {
			again.Threshold = c.Threshold
			if diff := cmp.Diff(c, again); diff != "" {
				t.Errorf("%q (-first +again):\n%s", written(c), diff)
			}
		} else if len(written(c)) <= maxLine {
			t.Errorf("%q: %v", written(c), err)
		}
	})
}

// written returns a command as a person would type it, less its threshold.
func written(c *Command) string {
	line := fmt.Sprint(prefix, " ", c.Verb, " ", c.Reason, " ", c.SHA, " ", strings.Join(c.Kernels, " "))
	if c.Target != "" {
		line += " target=" + c.Target
	}
	if c.Base != "" {
		line += " base=" + c.Base
	}
	if c.EveryCommit {
		line += " approve=all"
	}
	return line
}

// Whatever surrounds a command, it is obeyed only if a Markdown renderer shows it
// outside quotes and code. Fences that are mixed with lists, indentation or HTML
// are left out, since find goes by their closing lines.
func FuzzSurroundings(f *testing.F) {
	f.Add("> they wrote\n", "")
	f.Add("```sh\nmake\n```", "```")
	f.Add("- a `b`\n  - c\n\n<img src=x>", "`")
	f.Add("0~~~\n~~~", "")
	f.Add("- > they wrote", "")
	f.Add("> they wrote\n\u00a0", "")
	f.Add("log:\r```", "")
	f.Add("`", "`")
	f.Add("\\` `", "`")
	nested := regexp.MustCompile(`(?m)^ *([-*+]\s|\d+[.)]\s|<|    |\t)`)
	gfm := goldmark.New(goldmark.WithExtensions(extension.GFM))
	f.Fuzz(func(t *testing.T, before, after string) {
		const mark = "0marked0"
		body := before + "\n/magpie accept " + mark + "\n" + after
		if c, _ := Parse(body); c == nil || c.Reason != mark || strings.Count(body, mark) > 1 {
			return
		}
		if text := lineEnds.Replace(before + "\n"); nested.MatchString(text) && (strings.Contains(text, "```") || strings.Contains(text, "~~~")) {
			return
		}
		var html strings.Builder
		if err := gfm.Convert([]byte(lineEnds.Replace(body)), &html); err != nil {
			t.Fatal(err)
		}
		above, _, shown := strings.Cut(html.String(), mark)
		for _, tag := range []string{"code", "blockquote"} {
			if shown && strings.Count(above, "<"+tag) > strings.Count(above, "</"+tag) {
				t.Errorf("%q is obeyed, and shown as %q", body, html.String())
			}
		}
	})
}
