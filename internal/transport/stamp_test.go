package transport

import (
	"strings"
	"testing"

	"github.com/org/magpie-action/internal/usage"
)

func TestMatch(t *testing.T) {
	const untagged = "v0.0.0-20260101000000-aaaaaaaaaaaa"
	release := Stamp{Release: "v1.2.0", Commit: "aaaa", Format: 7}
	for name, test := range map[string]struct {
		other   Stamp
		matches bool
	}{
		"the same":                     {release, true},
		"the image, with no commit":    {Stamp{Release: "v1.2.0", Format: 7}, true},
		"a clone without tags":         {Stamp{Release: untagged, Commit: "aaaa", Format: 7}, true},
		"an untracked file":            {Stamp{Release: "v1.2.0+dirty", Format: 7}, true},
		"a source archive":             {Stamp{Release: "(devel)", Format: 7}, true},
		"another release":              {Stamp{Release: "v1.2.1", Commit: "bbbb", Format: 7}, false},
		"another release's image":      {Stamp{Release: "v1.3.0", Format: 7}, false},
		"another commit":               {Stamp{Release: untagged, Commit: "bbbb", Format: 7}, false},
		"an edit to the task's type":   {Stamp{Release: "v1.2.0+dirty", Commit: "aaaa", Format: 8}, false},
		"another release's archive":    {Stamp{Release: "(devel)", Format: 8}, false},
		"the first release, on Ray":    {Stamp{Format: 1}, false},
		"the first release, on a pipe": {Stamp{}, false},
	} {
		for _, ends := range [][2]Stamp{{release, test.other}, {test.other, release}} {
			driver, worker := ends[0], ends[1]
			err := Match(driver, worker, "the remedy")
			if test.matches {
				if err != nil {
					t.Errorf("%s: %v", name, err)
				}
				continue
			}
			want := "the worker is " + worker.String() + ", and the driver is " + driver.String()
			if !usage.Is(err) || !strings.HasPrefix(err.Error(), want) || !strings.HasSuffix(err.Error(), ": the remedy") {
				t.Errorf("%s: got %v, want %q and the remedy", name, err, want)
			}
		}
	}
}

func TestFormatFollowsTheJSON(t *testing.T) {
	type node struct {
		Name     string
		Children []*node
	}
	type renamed struct {
		Name     string
		Children []*renamed
		private  int //nolint:unused // JSON leaves it out
	}
	if a, b := NewStamp(node{}), NewStamp(renamed{}); a != b {
		t.Errorf("types with the same JSON have the stamps %#v and %#v", a, b)
	}

	seen := map[int64]string{0: "no format", 1: "the first release"}
	for name, message := range map[string]any{
		"recursive":     node{},
		"one field":     struct{ A int }{},
		"another name":  struct{ B int }{},
		"another type":  struct{ A string }{},
		"another field": struct{ A, B int }{},
		"a tag": struct {
			A int `json:"a"`
		}{},
		"a list":          struct{ A []int }{},
		"an array":        struct{ A [2]int }{},
		"a longer array":  struct{ A [3]int }{},
		"deep":            struct{ A map[string][]*struct{ B int } }{},
		"a change within": struct{ A map[string][]*struct{ C int } }{},
		"another key":     struct{ A map[int][]*struct{ B int } }{},
		"embedded":        struct{ node }{},
	} {
		format := NewStamp(message).Format
		if other, ok := seen[format]; ok {
			t.Errorf("%s has the same format as %s", name, other)
		}
		seen[format] = name
	}
}
