package depend

import (
	"context"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/org/magpie-action/internal/config"
	"github.com/org/magpie-action/internal/tree"
)

// files is a [Tree]. A text that starts with "-> " is a symbolic link.
type files map[string]string

func (f files) Files() (list []tree.File) {
	for _, name := range slices.Sorted(maps.Keys(f)) {
		mode := tree.Regular
		if strings.HasPrefix(f[name], "-> ") {
			mode = tree.Symlink
		}
		list = append(list, tree.File{Path: name, Mode: mode, Blob: name})
	}
	return list
}

func (f files) Read(_ context.Context, list []tree.File, _ int64, each func(tree.File, []byte)) error {
	for _, file := range list {
		each(file, []byte(strings.TrimPrefix(f[file.Blob], "-> ")))
	}
	return nil
}

// graph returns the graph of a change to one file, and the config of an entry's keys.
func graph(t testing.TB, entry string, head files, changed string) (*Graph, *config.File) {
	t.Helper()
	f, err := config.Parse("m.yaml", []byte("builds: {lib: {command: make lib, working_dir: lib}}\nkernel:\n  <<: {paths: [k], bench_command: ./b}\n  "+entry))
	if err != nil {
		t.Fatal(err)
	}
	g, err := New(t.Context(), head, []string{changed})
	if err != nil {
		t.Fatal(err)
	}
	return g, f
}

// Each case has an entry, whose paths are k unless it says otherwise, and a tree. A change to
// any file of needs must select it, and a change to one of spares must not. Those that are
// not in the tree are added to it, empty.
var cases = map[string]struct {
	entry         string
	tree          files
	needs, spares string
}{
	"includes": {
		"", files{
			"k/k.cu":      "#include \"../util/simd.h\"\n #  include <lib/api.hpp>\n#include \"own.h\"\n#include <stdio.h>\n#include \"cfg.h\"\n#include \"ver.h\"",
			"util/simd.h": `#include "deep/lanes.cuh"`, "util/deep/lanes.cuh": `#include "../simd.h"`, "k/own.h": "", "k/inc/cfg.h": "",
			"other/o.c": `#include "../util/unused.h"`,
		},
		"util/simd.h util/simd.c util/deep/lanes.cuh include/lib/api.hpp cmake/ver.h.in",
		"util/unused.h other/o.c other/own.h other/inc/cfg.h include/api.hpp",
	},
	"the search path decides": {
		"compile_command: cc -Ia/inc -I b/inc k/k.c", files{"k/k.c": "#include <x.h>\n#include <y.h>"},
		"a/inc/x.h b/inc/y.h", "c/inc/x.h c/inc/y.h a/inc/z.h b/inc/z.h",
	},
	"strings": {
		"", files{"k/k.c": "f = fopen(\"data/in.bin\", \"r\");\n// \"data/old.bin\""}, "data/in.bin", "data/old.bin",
	},
	"links": {
		`paths: ["k/*.c", "v/**/*.c"]`, files{
			"k/k.c": "-> ../src/k.c", "src/k.c": `#include "k.h"`, "v": "-> w", "w/sub": "-> ../shared", "w/up": "-> ..", "w/self": "-> self",
			"shared/s.c": "", "shared/back": "-> ../w", "w/out": "-> /usr",
		},
		"src/k.c src/k.h w/v.c shared/s.c w/sub v", "src/other.c shared/notes.txt top.c",
	},
	"commands": {
		"working_dir: k\n  compile_command: [[cc, ../util/a.c, '${MAGPIE_ROOT}/util/b.c', '-Wl,-T,../x.ld']]\n  " +
			"testcase_command: ./t <../ref.txt --data=../inputs >../log.txt && cd ../gen && cc *.c\n  bench_command: ./b ../sizes/$N.txt \"../a b\"\n  " +
			"matrix: {N: [1, 2]}\n  env: {TUNING: ../tuning.json}",
		files{"k/k.c": "", "gen/g.c": `#include "../g.h"`},
		"util/a.c util/b.c x.ld ref.txt inputs/deep/x gen/g.c g.h sizes/2.txt tuning.json", "util/c.c gen/g.txt sizes/3.txt a.c",
	},
	"scripts": {
		"bench_command: sh tools/run.sh gemm", files{
			"tools/run.sh": "cd \"$(dirname \"$0\")/..\" # not old.sh\n. tools/env.sh\ncc kernels/$1.c \\\n $LIB/x.c\ntools/post",
			"tools/env.sh": "LIB=third/lib", "tools/post": "#!/usr/bin/env python3\nimport helper",
		},
		"tools/run.sh tools/env.sh kernels/gemm.c third/lib/x.c tools/post tools/helper.py", "old.sh kernels/sort.c third/lib/y.c tools/other.sh",
	},
	"one makefile for all": {
		"compile_command: make -j 8 build/k ARCH=avx", files{
			"Makefile": "include mk/flags.mk\nB = build\nSRCS = k/k.c \\\n util/a.c\nall: $(B)/k $(B)/o\n" +
				"$(B)/k: $(SRCS:%.c=$(B)/%.o) util/b.o arch/$(ARCH).c $(wildcard gen/*.c)\n\t$(CC) -o $@ $^ -T link.ld\n\t$(MAKE) -C sub\n" +
				"$(B)/%.o: %.c table.h\n\t$(CC) -c $<\n$(B)/o: other/o.c util/c.c\n\t$(CC) $^\ndist:\n\ttar c other k",
			"mk/flags.mk": "CFLAGS += -include pre.h", "sub/Makefile": "s: s.c\nt: t.c",
		},
		"Makefile mk/flags.mk pre.h util/a.c util/b.c arch/avx.c gen/g.c link.ld table.h sub/Makefile sub/s.c", "other/o.c util/c.c arch/neon.c sub/t.c",
	},
	"a makefile for each": {
		"compile_command: make -C k && (cd j; make -f j.mk)\n  build: lib", files{
			"Makefile": "all: other/o.c", "k/Makefile": "PROGS = k o\nall: k\n$(PROGS): %: ../src/%.c\n", "j/j.mk": "%: %.c ../j.h\nall: j",
			"lib/Makefile": "LOOP = $(LOOP) $(LOOP)\nother: o.c\nlib: l.c $(LOOP)",
		},
		"src/k.c j/j.mk j/j.c j.h lib/l.c", "Makefile other/o.c src/o.c lib/o.c",
	},
	"cmake": {
		"compile_command: cmake -S . -B $MAGPIE_CACHE && cmake --build $MAGPIE_CACHE\n  bench_command: $MAGPIE_CACHE/k/bench_k", files{
			"CMakeLists.txt": "include(Flags)\nset(UTIL ${CMAKE_SOURCE_DIR}/util)\nadd_library(core ${UTIL}/core.c)\nadd_library(ns::core ALIAS core)\n" +
				"add_library(extra util/extra.c)\nadd_subdirectory(k)\nadd_subdirectory(other)",
			"cmake/Flags.cmake":    "configure_file(v.txt v.h)",
			"k/CMakeLists.txt":     "file(GLOB_RECURSE SRCS ../gen/*.c ${CMAKE_CURRENT_SOURCE_DIR}/*.c)\nadd_executable(bench_k\n  k.c ${SRCS}) # ../old.c\ntarget_link_libraries(bench_k PRIVATE ns::core)",
			"other/CMakeLists.txt": "include_directories(.)\nconfigure_file(o.txt o.h)\nset(SRCS o.c)\nset(TARGET bench_o)\nadd_executable(${TARGET} ${SRCS})\ntarget_link_libraries(bench_o extra)",
		},
		"CMakeLists.txt cmake/Flags.cmake v.txt util/core.c gen/a/g.c", "util/extra.c other/o.c other/o.txt old.c",
	},
	"cmake with no target named": {
		"compile_command: mkdir -p build && cd build && cmake .. && make", files{"CMakeLists.txt": "add_executable(x util/x.c)", "Makefile": "all: y.c"},
		"util/x.c", "util/y.c y.c",
	},
	"meson": {
		"compile_command: meson setup out", files{"meson.build": "subdir('src')", "src/meson.build": "executable('x', ['x.c'])"}, "src/x.c", "src/y.c",
	},
	"python": {
		"bench_command: python3 -m tools.bench\n  build: lib\n  compile_command: pip install -e .", files{
			"k/k.py": "import torch, lib.ops as ops\nfrom pkg import (\n  a,  # one\n  b as c,\n)\nimport utils\n" +
				"def f():\n    if x: from pkg.sub.d import *\n    load(sources=[f'{ROOT}/csrc/k.cu'], t=os.path.join('data', 't.json'))",
			"src/pkg/__init__.py": "", "src/pkg/sub/d.py": "from ..e import x\nfrom . import f", "src/pkg/a.py": "import torch", "csrc/k.cu": `#include "k.cuh"`,
			"k/utils.py": "", "setup.py": "glob('ext/*.cpp')",
		},
		"lib/ops.py src/pkg/__init__.py src/pkg/a.py src/pkg/b.py src/pkg/sub/d.py src/pkg/e.py src/pkg/sub/f.py csrc/k.cuh data/t.json " +
			"tools/bench.py pyproject.toml ext/e.cpp",
		"src/pkg/c.py src/pkg/torch.py other/utils.py lib/other.py data/u.json",
	},
	"a package that imports all its kernels": {
		"", files{
			"k/k.py":          "from ops import Gemm\nfrom ops.norm import f\nfrom own import helper\nimport whole.a",
			"ops/__init__.py": "from .gemm import G as Gemm\nfrom ops.sort import Sort\nfrom . import scan",
			"own/__init__.py": "from . import table\ndef helper(): pass", "whole/__init__.py": "from . import b",
		},
		"ops/__init__.py ops/gemm.py ops/norm.py own/table.py whole/a.py whole/b.py", "ops/sort.py ops/scan.py",
	},
	"the runner's module": {
		"type: triton\n  bench_command: ~\n  bench_target: {module: ops.softmax, callable: f}", files{}, "ops/softmax.py", "ops/gelu.py",
	},
	"go": {
		"bench_command: go test -run '^$' -bench . ./bench", files{
			"go.mod": "module example.com/m\n", "k/k.go": "package k\nimport (\n\"fmt\"\nu \"example.com/m/util\"\n)", "util/u_test.go": "package util\nimport \"example.com/m/other\"",
			"util/u.go": "package util\nimport \"example.com/m/internal/deep\"\n//go:embed tables\nvar t embed.FS",
		},
		"go.mod go.sum util/u.go util/u_amd64.s util/tables/t internal/deep/d.go bench/b_test.go", "other/o.go util/u_test.go util/sub/s.go fmt/f.go main.go",
	},
	"rust": {
		"paths: [k/src/gemm.rs]\n  bench_command: cargo bench -p k --bench gemm", files{
			"Cargo.toml":   "[workspace]\nmembers = [\"k\", \"other\"]\n[workspace.dependencies]\nother = {path = \"other\"}",
			"k/Cargo.toml": "[package]\nname = \"k\"\n[dependencies]\nsimd-util.workspace = true", "k/src/lib.rs": "pub mod gemm;\nmod pack;",
			"k/src/gemm.rs":   "mod tile;\n#[path = \"../../shared.rs\"]\nmod shared;\nmod arch { pub(crate) mod avx; }",
			"util/Cargo.toml": "[package]\nname = \"simd-util\"", "other/Cargo.toml": "[package]\nname = \"other\"",
		},
		"Cargo.toml Cargo.lock k/src/pack/mod.rs k/src/gemm/tile.rs k/src/gemm/arch/avx.rs shared.rs util/src/lib.rs k/benches/gemm.rs",
		"other/src/lib.rs other/Cargo.toml k/benches/sort.rs k/src/unused.rs",
	},
}

func TestTrace(t *testing.T) {
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			head := files{}
			for file := range strings.FieldsSeq(c.needs + " " + c.spares) {
				head[file] = ""
			}
			maps.Copy(head, c.tree)
			for file := range strings.FieldsSeq(c.needs + " " + c.spares) {
				g, f := graph(t, c.entry, head, file)
				lead, err := g.Trace(f.Kernels[0], f.Builds)
				if needed := slices.Contains(strings.Fields(c.needs), file); err != nil || needed != (lead != nil) || needed && lead.File != file {
					t.Errorf("%s: got %v, %v", file, lead, err)
				}
			}
		})
	}
}

func TestLeads(t *testing.T) {
	head := files{"k/k.c": `#include "../util/gone.h"`, "k/link.c": "-> ../src/l.c", "src/l.c": "", "k/Makefile": "k: ../vendor/ck/a.c", "a b": ""}
	for changed, want := range map[string]string{
		"util/gone.h": "util/gone.h, which k/k.c includes",
		"src/l.c":     "src/l.c, which its paths lead to by way of k/link.c",
		"vendor/ck/":  "vendor/ck/, which k/Makefile names by way of vendor/ck/a.c",
		"a b":         "a b, which bench_command names",
	} {
		g, f := graph(t, "bench_command: make -C k && cat 'a b'", head, changed)
		if lead, _ := g.Trace(f.Kernels[0], f.Builds); lead == nil || lead.String() != want {
			t.Errorf("got %v, want %s", lead, want)
		}
	}
}

func TestEndlessScriptsSelectTheKernel(t *testing.T) {
	head := files{"run.sh": "cd out && sh $ROOT/run.sh", "Makefile": "all:\n\t$(MAKE) N=x$(N)", "a": ""}
	for _, command := range []string{"sh run.sh", "make N=x"} {
		g, f := graph(t, "bench_command: "+command, head, "a")
		if lead, _ := g.Trace(f.Kernels[0], f.Builds); lead == nil || !strings.Contains(lead.Why, "limit of 2000") {
			t.Errorf("%s: got %v", command, lead)
		}
	}
}

func TestDeadGlobs(t *testing.T) {
	head := files{"src/k.c": "", "link": "-> src", "vendor/ck/": ""}
	g, f := graph(t, `paths: [kernals/**, src, "link/*.c", "link/*.h", old/**, vendor/ck/include/**, "!none"]`, head, "old/k.c")
	if got := g.DeadGlobs(f.Kernels[0], f.Builds); !slices.Equal(got, []string{"kernals/**", "link/*.h"}) {
		t.Errorf("got %q", got)
	}
}

func TestSubmodules(t *testing.T) {
	for pattern, want := range map[string]bool{
		"vendor/ck/include/**": true, "vendor/**": true, "**/*.hpp": true, "vendor/ck": true, "{vendor,x}/ck/a.h": true,
		"src/**": false, "vendor/cutlass/**": false, "vendor/c": false,
	} {
		if got := Submodules([]string{pattern}, []string{"vendor/ck/"}); (len(got) > 0) != want {
			t.Errorf("%s: got %v", pattern, got)
		}
	}
}

// A pull request writes every file that is read here.
func FuzzTrace(f *testing.F) {
	for _, c := range cases {
		for _, name := range slices.Sorted(maps.Keys(c.tree)) {
			f.Add(c.tree[name])
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		head := files{"changed": ""}
		for name := range strings.FieldsSeq("run.sh Makefile CMakeLists.txt meson.build Cargo.toml go.mod k/k.c k/k.py k/k.go k/k.rs") {
			head[name] = text
		}
		g, file := graph(t, "bench_command: sh run.sh; make; cmake .; meson setup b; cargo bench; go test ./...", head, "changed")
		if lead, err := g.Trace(file.Kernels[0], file.Builds); err != nil || lead != nil && lead.File != "changed" {
			t.Errorf("got %v, %v", lead, err)
		}
	})
}
