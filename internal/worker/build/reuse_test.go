package build_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/org/magpie-action/internal/testkit"
	wt "github.com/org/magpie-action/internal/testkit/workertest"
	"github.com/org/magpie-action/internal/worker/program"
	"github.com/org/magpie-action/internal/worker/side"
)

// push builds the worker's first kernel, and returns what each side's benchmark
// then prints, or that it failed to build.
func push(t *testing.T, w *wt.Worker, base, head wt.Files) string {
	t.Helper()
	w.Events = nil
	sides, release := w.Lease(base, head)
	defer release()
	pair, jobs := plan(t, w, sides)
	wt.Must(t, pair.Build(t.Context()))
	printed := []string{"failed", "failed"}
	for which, s := range sides {
		if jobs[0][which].Result().Fault != nil {
			continue
		}
		e := w.Entry(s, 0)
		p, err := e.Program(program.Bench, e.Bench, nil)
		wt.Must(t, err)
		out, err := p.Run(t.Context())
		wt.Must(t, err)
		printed[which] = strings.TrimSpace(string(out.Stdout))
	}
	return printed[side.Base] + " | " + printed[side.Head]
}

// said returns a side's progress lines of the latest push, less those of single jobs.
func said(w *wt.Worker, name string) string {
	var lines []string
	for _, e := range w.Events {
		if line, ok := strings.CutPrefix(e, "build: "+name+": "); ok && !strings.Contains(line, ", in ") && !strings.HasSuffix(line, "failed") {
			lines = append(lines, line)
		}
	}
	return strings.Join(lines, "; ")
}

func put(t *testing.T, path, content string) {
	t.Helper()
	wt.Must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	wt.Must(t, os.WriteFile(path, []byte(content), 0o755))
}

func needInotify(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux tells what a build reads")
	}
}

const scripted = `kernels: [{id: k, type: cpu, compile_command: sh build.sh, bench_command: $MAGPIE_CACHE/k}]`

// part returns a source that prints its number, with all that its build put into it.
func part(n int) string {
	return fmt.Sprintf(`#include "unlisted.h"
#include "link.h"
#include <fastscan.h>
int printf(const char *, ...);
__attribute__((constructor)) static void say(void) { printf("%d:%%d,%%d,%%d,%%d,%%d ", HEADER, LINK, OUTSIDE, FLAG, WINDOW); }
`, n)
}

// project returns a tree that a script builds with a tool. OUTSIDE stands for a folder.
func project(tool string) wt.Files {
	files := wt.Files{
		"main.c": "int main(void) { return 0; }\n", "p0.c": part(0), "p1.c": part(1), "README": "",
		"unlisted.h": "#define HEADER 0\n", "link.h": "->old.h", "old.h": "#define LINK 0\n", "older.h": "#define LINK 1\n",
	}
	const flags = `flags="-DFLAG=0 -DWINDOW=${WINDOW_LEN:-0} -IOUTSIDE"` + "\n"
	const makefile = `O = $(MAGPIE_CACHE)
$(O)/k: $(patsubst %.c,$(O)/%.o,$(sort $(wildcard *.c)))
	$(CC) -o $@ $^
$(O)/%.o: %.c
	$(CC) $(DEFS) $(DEPS) -c -o $@ $<
`
	files["build.sh"] = flags + `make DEFS="$flags"`
	switch tool {
	case "make":
		files["Makefile"] = makefile
	case "make with dependency files":
		files["Makefile"] = makefile + "DEPS = -MMD\n-include $(O)/*.d\n"
	case "make that ignores its dependency files":
		files["Makefile"] = makefile + "DEPS = -MMD\n$(O)/main.o $(O)/p0.o: unlisted.h\n"
	default:
		files["build.sh"] = flags + `CFLAGS=$flags cmake -G '` + tool + `' -B $MAGPIE_CACHE && cmake --build $MAGPIE_CACHE`
		files["CMakeLists.txt"] = "cmake_minimum_required(VERSION 3.13)\nset(CMAKE_C_COMPILER_FORCED ON)\nproject(k C)\nfile(GLOB all *.c)\nadd_executable(k ${all})\n"
	}
	return files
}

// A world is a project, and the machine that it is pushed to.
type world struct {
	*wt.Worker
	t          *testing.T
	base, head wt.Files
	outside    string
}

func newWorld(t *testing.T, tool string) *world {
	needInotify(t)
	for _, name := range []string{"cc", "make", "cmake", "ninja"} {
		testkit.Tool(t, name)
	}
	w := &world{Worker: wt.New(t, scripted), t: t, base: project(tool), outside: t.TempDir()}
	w.base["build.sh"] = strings.Replace(w.base["build.sh"], "OUTSIDE", w.outside, 1)
	w.head = maps.Clone(w.base)
	put(t, w.outside+"/fastscan.h", "#define OUTSIDE 0\n")
	return w
}

func (w *world) push() string { return push(w.t, w.Worker, w.base, w.head) }

// anyPart returns the name of one of head's parts, or of the first if none is left.
func (w *world) anyPart(r *rand.Rand) string {
	parts := slices.DeleteFunc(slices.Sorted(maps.Keys(w.head)), func(name string) bool { return name[0] != 'p' })
	if len(parts) == 0 {
		return "p0.c"
	}
	return parts[r.IntN(len(parts))]
}

// changes holds what may happen between two pushes. n is new each time.
var changes = map[string]func(w *world, r *rand.Rand, n int){
	"edit":   func(w *world, r *rand.Rand, n int) { w.head[w.anyPart(r)] = part(n) },
	"add":    func(w *world, _ *rand.Rand, n int) { w.head[fmt.Sprint("p", n, ".c")] = part(n) },
	"delete": func(w *world, r *rand.Rand, _ int) { delete(w.head, w.anyPart(r)) },
	"rename": func(w *world, r *rand.Rand, n int) {
		old := w.anyPart(r)
		w.head[fmt.Sprint("p", n, ".c")] = w.head[old]
		delete(w.head, old)
	},
	"flags": func(w *world, _ *rand.Rand, n int) {
		w.head["build.sh"] = strings.Replace(w.base["build.sh"], "FLAG=0", fmt.Sprint("FLAG=", n), 1)
	},
	"link": func(w *world, _ *rand.Rand, _ int) {
		w.head["link.h"] = map[string]string{"->old.h": "->older.h", "->older.h": "->old.h"}[w.head["link.h"]]
	},
	"header": func(w *world, _ *rand.Rand, n int) { w.head["unlisted.h"] = fmt.Sprintln("#define HEADER", n) },
	"outside": func(w *world, _ *rand.Rand, n int) {
		put(w.t, w.outside+"/fastscan.h", fmt.Sprintln("#define OUTSIDE", n))
	},
	"variable": func(w *world, _ *rand.Rand, n int) { w.Machine.Env["WINDOW_LEN"] = fmt.Sprint(n) },
	"break":    func(w *world, _ *rand.Rand, _ int) { w.head["main.c"] = "int main(" },
	"readme":   func(w *world, _ *rand.Rand, n int) { w.head["README"] = fmt.Sprint(n) },
	"merge":    func(w *world, _ *rand.Rand, _ int) { w.base = w.head.With(wt.Files{"build.sh": w.base["build.sh"]}) },
}

func TestWarmBuildsEqualColdOnes(t *testing.T) {
	seeds, pushes := 1, map[string]int{"make": 12, "make that ignores its dependency files": 12, "Unix Makefiles": 6}
	if os.Getenv("MAGPIE_TEST_FULL") != "" {
		seeds, pushes = 3, map[string]int{"make": 24, "make with dependency files": 24, "make that ignores its dependency files": 24, "Unix Makefiles": 24, "Ninja": 24}
	}
	for tool, count := range pushes {
		for seed := range seeds {
			t.Run(fmt.Sprint(tool, " ", seed), func(t *testing.T) {
				r := rand.New(rand.NewPCG(uint64(seed), uint64(len(tool))))
				w := newWorld(t, tool)
				w.push()
				var deck, story []string
				for n := 2; n < count+2; n++ {
					if len(deck) == 0 {
						deck = slices.Sorted(maps.Keys(changes))
						r.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
					}
					w.head["main.c"] = w.base["main.c"]
					// An edit beside another change gives the build tool some work, which must not hide it.
					for _, kind := range []string{deck[0], "edit"}[:1+r.IntN(2)] {
						changes[kind](w, r, n)
						story = append(story, fmt.Sprint(n, ":", kind))
					}
					deck = deck[1:]
					cold := wt.New(t, scripted)
					cold.Machine.Env = w.Machine.Env
					if warm, cold := w.push(), push(t, cold, w.base, w.head); warm != cold {
						t.Fatalf("after %s\nwarm: %s\ncold: %s\n%q", story, warm, cold, w.Events)
					}
				}
			})
		}
	}
}

func TestAnEditRebuildsOnlyItsSource(t *testing.T) {
	for _, tool := range []string{"make", "Unix Makefiles", "Ninja"} {
		w := newWorld(t, tool)
		compiled := filepath.Join(t.TempDir(), "compiled")
		w.Machine.Env["CC"] = filepath.Join(w.outside, "logging-cc")
		put(t, w.Machine.Env["CC"], "#!/bin/sh\nfor word; do case $word in *p?.c|*main.c) echo ${word##*/} >>"+compiled+";; esac; done\nexec cc \"$@\"\n")
		w.push()
		for n, name := range []string{"p1.c", "p0.c", "p1.c"} {
			wt.Must(t, os.Remove(compiled))
			w.head[name] = part(n + 7)
			w.head["README"] = fmt.Sprint(n)
			w.head[fmt.Sprintf("docs/%d.md", n)] = ""
			delete(w.head, fmt.Sprintf("docs/%d.md", n-1))
			w.Machine.Env["UNRELATED"] = fmt.Sprint(n)
			wt.Match(t, w.push(), fmt.Sprintf(`.* \| .*%d:.*`, n+7))
			got, _ := os.ReadFile(compiled)
			wt.Match(t, fmt.Sprint(tool, ": ", string(got), said(w.Worker, "base"), "; ", said(w.Worker, "head")), tool+": "+name+"\nreusing 1 of 1[^;]*; building on [^;]*")
		}
	}
}

func TestABuildThatReadsDocumentationSeesANewPage(t *testing.T) {
	w := wt.New(t, scripted)
	base := wt.Files{"build.sh": "k=$MAGPIE_CACHE/k; test -e $k || printf '#!/bin/sh\\necho %s' $(cat docs/*) >$k; chmod +x $k", "docs/a.md": "1"}
	push(t, w, base, base)
	wt.Match(t, push(t, w, base, base.With(wt.Files{"docs/b.md": "2"})), `1 \| 12`)
}

func TestARebuildSaysWhy(t *testing.T) {
	w := newWorld(t, "make")
	w.push()
	for n, tt := range [][2]string{
		{"add", "p2.c was added"},
		{"delete", "p..c was removed"},
		{"flags", "build.sh changed, which is not a compiled source"},
		{"link", "link.h changed"},
		{"header", "unlisted.h changed, and the build keeps no dependency files"},
		{"outside", "/.*/fastscan.h changed"},
		{"variable", "the variable WINDOW_LEN changed"},
	} {
		changes[tt[0]](w, rand.New(rand.NewPCG(1, 1)), n+2)
		w.push()
		wt.Match(t, said(w.Worker, "head"), "building afresh: "+tt[1])
	}
}

func TestWhatAnIncrementalBuildMissesIsBuiltAfresh(t *testing.T) {
	needInotify(t)
	testkit.Tool(t, "make")
	const rules = "O = $(MAGPIE_CACHE)\nall: $(O)/v.o $(O)/k\n$(O)/%.o: %.c\n\t$(CC) -I$(O) -c -o $@ $<\n"
	const main = "int printf(const char *, ...), v(void);\nint main(void) { printf(\"%d\", v()); }\n"
	for name, tt := range map[string]struct{ link, include string }{
		"v.c":                      {"$(O)/k: $(O)/k.o\n\t$(CC) -o $@ $^", `#include "v.c"`},
		`\$\{MAGPIE_CACHE\}/v.o`:   {"$(O)/k: $(O)/k.o\n\t$(CC) -o $@ $^ $(O)/v.o", ""},
		`\$\{MAGPIE_CACHE\}/gen.h`: {"$(O)/k: $(O)/k.o\n\t$(CC) -o $@ $^\n$(O)/v.o: $(O)/gen.h\n$(O)/gen.h: v.c\n\tcp $< $@", `#include "gen.h"`},
	} {
		w := wt.New(t, scripted)
		base := wt.Files{"build.sh": "make", "Makefile": rules + tt.link, "k.c": main + tt.include, "v.c": "int v(void) { return 1; }"}
		push(t, w, base, base)
		wt.Match(t, push(t, w, base, base.With(wt.Files{"v.c": "int v(void) { return 2; }"})), `1 \| 2`)
		wt.Match(t, said(w, "head"), "building on .*; building afresh: "+name+" changed, and not all that had read it was built again")
	}
}

func TestVariablesThatRebuild(t *testing.T) {
	tools := t.TempDir()
	put(t, tools+"/gen", "#!/bin/sh\necho $GEN_UNROLL")
	t.Setenv("PATH", tools+":"+os.Getenv("PATH"))
	w := wt.New(t, `kernels: [{id: k, type: cpu, env: {N: $IN_ENTRY}, compile_command: 'sh build.sh $IN_COMMAND', bench_command: 'true'}]`)
	w.Task.PassEnv = []string{"PASSED*"}
	files := wt.Files{"build.sh": "gen; echo $WINDOW_LEN $SESSION_COUNT $TERM_LIMIT $MAGPIE_UNROLL $COLUMNS", "bench.sh": "$AT_RUN_TIME"}
	push(t, w, files, files)
	for _, name := range strings.Fields("WINDOW_LEN SESSION_COUNT TERM_LIMIT MAGPIE_UNROLL COLUMNS IN_ENTRY IN_COMMAND GEN_UNROLL PASSED_ON CFLAGS") {
		w.Machine.Env[name] = "7"
		push(t, w, files, files)
		wt.Match(t, said(w, "base"), "building afresh: the variable "+name+" changed")
	}
	for _, name := range strings.Fields("UNRELATED FOO BUILD_NUMBER WINDOW TERM SHLVL _ PWD CUDA_VISIBLE_DEVICES XDG_RUNTIME_DIR") {
		w.Machine.Env[name] = "7"
		push(t, w, files, files)
		wt.Match(t, name+" "+said(w, "base"), name+" reusing .*")
	}
	for _, set := range []map[string]string{{"TERM": "dumb"}, nil} {
		w.Task.Head.Env = set
		push(t, w, files, files)
		wt.Match(t, said(w, "base")+"; "+said(w, "head"), "reusing .*; building afresh: the variable TERM changed")
	}
}

func TestOutsideFilesThatRebuild(t *testing.T) {
	testkit.Tool(t, "cc")
	const main = "#include <fast/scan.h>\nint printf(const char *, ...);\nint main(void) { printf(\"%d\", V); }\n"
	for name, tt := range map[string]struct{ build, variable, link string }{
		"a flag":               {build: "cc -I@/include k.c"},
		"a script's variable":  {build: "top=@; cc -isystem $top/include k.c"},
		"a search path":        {build: "cc k.c", variable: "CPATH=@/include"},
		"a variable":           {build: "cc -I$FAST/include k.c", variable: "FAST=@"},
		"a compiler's wrapper": {build: "@/bin/wrapper k.c"},
		"a link":               {build: "cc -I. k.c", link: "->@/include/fast"},
	} {
		outside := t.TempDir()
		here := strings.NewReplacer("@", outside).Replace
		put(t, outside+"/bin/wrapper", "#!/bin/sh\nexec cc -I"+outside+`/include "$@"`)
		put(t, outside+"/include/fast/scan.h", `#include "detail/v"`)
		w := wt.New(t, `kernels: [{id: k, type: cpu, compile_command: sh build.sh, bench_command: ./a.out}]`)
		if variable, value, ok := strings.Cut(tt.variable, "="); ok {
			w.Machine.Env[variable] = here(value)
		}
		files := wt.Files{"k.c": main, "fast": here(tt.link), "build.sh": here(tt.build + "; echo >>@/log")}
		for _, v := range []string{"1", "2"} {
			put(t, outside+"/include/fast/detail/v", "#define V "+v)
			wt.Match(t, name+": "+push(t, w, files, files.With(wt.Files{"README": v})), name+": "+v+` \| `+v)
		}
		put(t, outside+"/include/unused.h", "")
		push(t, w, files, files)
		wt.Match(t, name+": "+said(w, "base"), name+": reusing .*")
	}
}

func TestALibraryThatChangesMidwayRebuildsBothSides(t *testing.T) {
	outside := t.TempDir()
	put(t, outside+"/v.h", "1")
	w := wt.New(t, `kernels: [{id: k, type: cpu, compile_command: sh build.sh, bench_command: cat k}]`)
	base := wt.Files{"build.sh": "cp " + outside + "/v.h k"}
	push(t, w, base, base)
	upgrade := fmt.Sprintf("cd %s; grep -q 2 v.h || { sleep 0.05; echo 2 >v.h; }; cd -\n", outside)
	wt.Match(t, push(t, w, base, wt.Files{"build.sh": upgrade + base["build.sh"]}), `2 \| 2`)
	wt.Match(t, said(w, "base"), "reusing .*; building afresh: .*/v.h changed during the builds")
}

func TestBuildsMayNotWriteOneProgram(t *testing.T) {
	w := wt.New(t, `kernels: [{id: k, type: cpu, compile_command: 'sleep 0.05; cp k `+t.TempDir()+`/k.o', bench_command: run}]`)
	sides, _ := w.Lease(wt.Files{"k": "1"}, wt.Files{"k": "2"})
	pair, _ := plan(t, w, sides)
	wt.Match(t, pair.Build(t.Context()), "the builds write /.*/k.o, so base and head would share it.*")
}

func TestAnotherEntrysProductsAreNotTaken(t *testing.T) {
	const entry = `kernels: [{id: k, type: cpu, matrix: {N: [%d]}, bench_command: cat $MAGPIE_CACHE/k, compile_command: 'cd $MAGPIE_CACHE; test -e o || echo $N >o; %s'}]`
	for _, link := range []string{"cp o k", "test -e k || cp o k"} {
		other := wt.New(t, fmt.Sprintf(entry, 2, link))
		w := wt.New(t, fmt.Sprintf(entry, 1, link))
		push(t, w, nil, nil)
		w.Task.Kernels = other.Task.Kernels
		wt.Match(t, push(t, w, nil, nil), `2 \| 2`)
	}
}

func TestWhatRunsBuildInTheCacheIsNotKept(t *testing.T) {
	w := wt.New(t, `kernels: [{id: k, type: cpu, compile_command: touch $MAGPIE_CACHE/o, bench_command: 'cp -n k.c $MAGPIE_CACHE || :; cat $MAGPIE_CACHE/k.c'}]`)
	push(t, w, wt.Files{"k.c": "1"}, wt.Files{"k.c": "2"})
	wt.Match(t, push(t, w, wt.Files{"k.c": "1"}, wt.Files{"k.c": "3"}), `1 \| 3`)
}

// uv keeps the wheel of a folder for as long as its pyproject.toml has the same time.
func TestCacheThatGoesByTimesIsNotFooled(t *testing.T) {
	w := wt.New(t, `kernels: [{id: k, type: cpu, compile_command: sh build.sh, bench_command: cat k}]`)
	base := wt.Files{"k.py": "1", "pyproject.toml": "", "build.sh": "wheel=" + t.TempDir() + `/$(pwd | tr / _)
test $wheel -nt pyproject.toml || { sleep 0.05; cp k.py $wheel; }
cp $wheel k`}
	push(t, w, base, base)
	wt.Match(t, push(t, w, base, base.With(wt.Files{"k.py": "2"})), `1 \| 2`)
}
