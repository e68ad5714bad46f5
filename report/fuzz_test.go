package report

import (
	"os"
	"strings"
	"testing"
	"unicode/utf8"
)

// Whatever reads as a report can be shown in every format, as inert text and
// within a comment's limit, and survives being stored again.
func FuzzRead(f *testing.F) {
	stored, err := os.ReadFile("testdata/v1.json")
	if err != nil {
		f.Fatal(err)
	}
	f.Add(string(stored))
	for _, scene := range scenes {
		var b strings.Builder
		if err := scene().WriteJSON(&b); err != nil {
			f.Fatal(err)
		}
		f.Add(b.String())
	}
	f.Add(`{"schema_version": 1, "mode": "bisect", "first_bad": "ab", "steps": [{"result": "bad"}, {}],
		"findings": [{"bad": {"sha": "ab", "subject": "x"}, "cases": [{"change": 1, "interval": [0, 2]}]}, {"doubt": "drift", "merge": "c"}]}`)
	f.Add(`{"schema_version": 1, "mode": "benchmark", "cases": [{"verdict": "added", "head": 1, "mismatch": {"kind": "shape"}}],
		"kernels": [{"resources": [{"function": "f", "base": {"vgprs": 1}}], "serving": {"loads": [{"result": {"completed": 1}}],
		"gap_analysis": {"top_kernels": [{"name": "k", "calls": 1}]}, "moved_kernels": [{"base_calls": 1, "head_calls": 2}]}}]}`)
	f.Add(`{"schema_version": 1, "mode": "rank", "analyses": [{"profiles": [{"functions": [{}], "counters": [{"percent_of_peak": 1}]}]}],
		"ranking": {"winner": 7, "baseline": -1, "tied": [3], "places": [{"variant": 9}], "playoffs": [{"against": -1}]}}`)
	f.Add(`{"schema_version": 1, "cases": [{"verdict": "regression", "base": 1e308, "head": -1e308, "change": 1e308,
		"interval": [1, -1], "pairs": -1, "samples": [[5e-324, 0], [-1e308, 1e308], []]}]}`)
	f.Add(`{"schema_version": 1, "mode": "bisect", "findings": [{"bad": {"sha": "\u001b[2J##["}}]}`)
	f.Fuzz(func(t *testing.T, input string) {
		// Few changes to a report leave its verdict right, so that is not asked for.
		r, err := decode(strings.NewReader(input))
		if err != nil {
			return
		}
		const limit = 2000
		comment := markdown(t, r, MarkdownOptions{MaxBytes: limit, RepoURL: "https://github.com/org/kernels"})
		if len(comment) > limit {
			t.Errorf("the comment has %d bytes", len(comment))
		}
		written := asJSON(t, r)
		for _, out := range []string{
			r.Headline(), written, comment, markdown(t, r, MarkdownOptions{}),
			text(t, r, TextOptions{Width: 60}), text(t, r, TextOptions{All: true}),
		} {
			inert(t, out)
		}
		if html := page(t, r); !utf8.ValidString(html) || strings.ContainsAny(html, "\x00\x1b\u202e") {
			t.Error("the page holds a control character, or is not UTF-8")
		}
		if r, err = decode(strings.NewReader(written)); err != nil {
			t.Fatal(err)
		}
		if again := asJSON(t, r); again != written {
			t.Errorf("written as\n%s\nand then as\n%s", written, again)
		}
	})
}
