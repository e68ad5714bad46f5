package named

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/org/magpie-action/internal/environ"
)

func TestFiles(t *testing.T) {
	top := t.TempDir()
	here := strings.NewReplacer("@", top).Replace
	for name, text := range map[string]string{
		"tree/k.c":                  "#include <fast.h>\nchar *log = \"@/log\";",
		"tree/k.d":                  "k.o: @/gen/table.h \\\n tree/k.c",
		"tree/build.py":             `open(os.environ["TABLE"])  # and not @/lib`,
		"tree/Makefile":             "# once @/log\nall:\n\tcp $(TOP)/gen/table.h .",
		"lib/include/fast.h":        `  # include "detail/simd"`,
		"lib/include/detail/simd":   "// @/log",
		"lib/include/unused.h":      "",
		"lib/lib/libfast.a":         "!<arch>\x00",
		"lib/lib/pkgconfig/fast.pc": "Cflags: -I@/lib/include",
		"gen/table.h":               "",
		"two words/data":            "",
		"log":                       "",
	} {
		path := filepath.Join(top, name)
		if os.MkdirAll(filepath.Dir(path), 0o755) != nil || os.WriteFile(path, []byte(here(text)), 0o644) != nil {
			t.Fatal("cannot write ", path)
		}
	}
	const headers = "lib/include/detail/simd lib/include/fast.h"
	for _, tt := range []struct{ text, read, wrote, want string }{
		{text: "cc -I@/lib/include", read: "k.c", want: headers},
		{text: "cc", read: "k.c"},
		{text: "cc -L$TOP/lib/lib -lfast", want: "lib/lib/libfast.a"},
		{text: "PKG_CONFIG_PATH=@/lib/lib/pkgconfig pkg-config fast", read: "k.c", want: headers + " lib/lib/pkgconfig/fast.pc"},
		{text: `cat "@/two words/data" @/gen/*.h /dev/null`, want: "gen/table.h two words/data"},
		{read: "Makefile", want: "gen/table.h"},
		{read: "build.py", want: "gen/table.h"},
		{wrote: "k.d", want: "gen/table.h"},
	} {
		found := Files(Commands{
			Texts: []string{here(tt.text)}, Env: environ.Env{"TOP": top, "TABLE": top + "/gen/table.h"},
			Read: []string{top + "/tree/" + tt.read}, Wrote: []string{top + "/tree/" + tt.wrote}, Skip: []string{top + "/tree"},
		})
		if got := strings.ReplaceAll(strings.Join(slices.Sorted(maps.Keys(found.Files)), " "), top+"/", ""); got != tt.want {
			t.Errorf("%+v gave %q", tt, got)
		}
	}
}

func TestFind(t *testing.T) {
	for text, want := range map[string]string{
		"$FOO":                     "FOO",
		`getenv("FOO")`:            "FOO",
		"$FOOD ${A_FOO} GEN_SIZES": "",
		"\x00FOO\x00":              "FOO",
		"\x00say FOO to it\x00":    "",
		"\x00runtimeGEN_SIZEpanic": "GEN_SIZE",
	} {
		if got := Find([]string{"FOO", "GEN_SIZE"}, []string{text}, nil); got != want {
			t.Errorf("%q gave %q", text, got)
		}
	}
}
