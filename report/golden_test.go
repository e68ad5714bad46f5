package report

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var update = flag.Bool("update", false, "rewrite the golden files")

func text(t testing.TB, r *Report, opts TextOptions) string {
	t.Helper()
	var b strings.Builder
	if err := r.WriteText(&b, opts); err != nil {
		t.Fatal(err)
	}
	return b.String()
}

func markdown(t testing.TB, r *Report, opts MarkdownOptions) string {
	t.Helper()
	var b strings.Builder
	if err := r.WriteMarkdown(&b, opts); err != nil {
		t.Fatal(err)
	}
	return b.String()
}

func TestGolden(t *testing.T) {
	for name, scene := range scenes {
		t.Run(name, func(t *testing.T) {
			golden(t, name+".txt", text(t, scene(), TextOptions{Width: 120}))
			golden(t, name+".md", markdown(t, scene(), MarkdownOptions{MaxBytes: 65535, RepoURL: "https://github.com/org/kernels"}))
		})
	}
}

func golden(t *testing.T, name, got string) {
	t.Helper()
	path := filepath.Join("testdata", name)
	if *update {
		if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	want, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(string(want), got); diff != "" {
		t.Errorf("%s differs; if that is meant, run go test ./report -update (-want +got):\n%s", path, diff)
	}
}
