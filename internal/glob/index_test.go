package glob

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestIndexAgreesWithPath(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	join := func(parts ...string) (text string) {
		for range 1 + random.IntN(5) {
			text += parts[random.IntN(len(parts))]
		}
		return text
	}
	var paths []string
	for range 300 {
		paths = append(paths, join("a", "b", "a/", "b/", "ab/", ".c", "[")+join("a", "b", ".c"))
	}
	slices.Sort(paths)
	index := NewIndex(paths)
	for range 1000 {
		var patterns []string
		for range 1 + random.IntN(3) {
			p := []string{"", "", "!", "./"}[random.IntN(4)] + join("a", "b", "/", "/", "*", "**/", "/**", "?", ".c", "{a,b/}", "{,a{b,.c}}", "[ab]", `\[`, ".")
			patterns = append(patterns, p)
		}
		want := slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return !Path(patterns, path) })
		if got := index.Select(patterns, -1); !slices.Equal(got, want) {
			t.Fatalf("%q selects %q, want %q", patterns, got, want)
		}
		if got := index.Select(patterns, 2); !slices.Equal(got, want[:min(len(want), 2)]) {
			t.Fatalf("%q selects first %q, of %q", patterns, got, want)
		}
	}
}
