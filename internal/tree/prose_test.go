package tree

import (
	"strings"
	"testing"
)

func TestIsProse(t *testing.T) {
	for want, names := range map[bool]string{
		true:  "README README.md k/readme.txt README.zh-CN.md LICENSE-MIT NOTES.md docs/a/page.rst docs/plot.png .github/ISSUE_TEMPLATE/bug.md",
		false: "history.c news.py CMakeLists.txt docs/CMakeLists.txt docs/conf.py testdata/input.md sizes.txt docs/theme/ license/",
	} {
		for name := range strings.FieldsSeq(names) {
			if IsProse(name) != want {
				t.Errorf("%s: got %v", name, !want)
			}
		}
	}
}
