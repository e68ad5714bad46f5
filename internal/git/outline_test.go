package git

import (
	"fmt"
	"testing"

	"github.com/org/magpie-action/internal/tree"
)

func TestOutline(t *testing.T) {
	t.Parallel()
	top, _ := nested(t)
	many := files{"large": "12345"}
	for i := range 150 {
		many[fmt.Sprint("many/", i)] = fmt.Sprint(i)
	}
	top.Commit(many)
	r := open(t, top.Dir)
	r.Exclude([]string{".gitmodules", "third/lib/.gitmodules"})
	paths := func(changed ...string) (paths []string) {
		for _, f := range must(r.Outline(t.Context(), treeOf(t, r, "HEAD"), changed)).Files()[152:] {
			paths = append(paths, f.Path)
		}
		return paths
	}
	equal(t, "unchanged submodule", paths("k.c"), []string{"third/lib/"})
	equal(t, "unreadable submodule", paths("third/lib/"), []string{"third/lib/"})
	equal(t, "changed submodule", paths("third/lib/l.h"), []string{"third/lib/inner/", "third/lib/l.h", "third/lib/same.h"})

	o := must(r.Outline(t.Context(), treeOf(t, r, "HEAD"), nil))
	for _, n := range []int{3, 152} {
		got := files{}
		check(o.Read(t.Context(), o.Files()[:n], 4, func(f tree.File, data []byte) { got[f.Path] = string(data) }))
		equal(t, "files within the limit", len(got), n-1)
		equal(t, "the file after the large one", got["many/0"], "0")
	}
}
