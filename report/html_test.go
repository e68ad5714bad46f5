package report

import (
	"html"
	"strings"
	"testing"
)

func page(t testing.TB, r *Report) string {
	t.Helper()
	var b strings.Builder
	if err := r.WriteHTML(&b); err != nil {
		t.Fatal(err)
	}
	return b.String()
}

func TestHTMLHasTheHeadline(t *testing.T) {
	for name, scene := range scenes {
		r := scene()
		if !strings.Contains(html.UnescapeString(page(t, r)), "<h1>"+r.Headline()+"</h1>") {
			t.Errorf("%s: no headline", name)
		}
	}
}
