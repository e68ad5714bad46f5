package glob

import "testing"

func TestName(t *testing.T) {
	for _, tt := range []struct {
		pattern, name string
		want          bool
	}{
		{"sgemm/N=256*", "sgemm/N=256/fwd", true},
		{"sgemm/N=256*", "sgemm/N=25", false},
		{"*", "", true},
		{"sgemm", "sgemm2", false},
		{"*/fwd", "a/b/fwd", true},
		{"a*b*b", "ab", false},
		{"ab*ba", "aba", false},
		{"t[256]?", "t[256]?", true},
		{"t[256]", "t2", false},
	} {
		if got := Name(tt.pattern, tt.name); got != tt.want {
			t.Errorf("Name(%q, %q) = %v", tt.pattern, tt.name, got)
		}
	}
}

func TestPath(t *testing.T) {
	for _, tt := range []struct {
		patterns []string
		path     string
		want     bool
	}{
		{[]string{"src/**"}, "src/a/b.c", true},
		{[]string{"src"}, "src/a/b.c", true},
		{[]string{"./src/"}, "src/b.c", true},
		{[]string{"src"}, "src2/b.c", false},
		{[]string{"*.c"}, "src/b.c", false},
		{[]string{"**/*.{c,h}"}, "src/b.h", true},
		{[]string{"."}, "b.c", true},
		{[]string{"src", "!**/*.md"}, "src/README.md", false},
		{[]string{"src", "!**/*.md", "src/spec.md"}, "src/spec.md", true},
		{nil, "b.c", false},
	} {
		if got := Path(tt.patterns, tt.path); got != tt.want {
			t.Errorf("Path(%q, %q) = %v", tt.patterns, tt.path, got)
		}
	}
}
