package build_test

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	wt "github.com/org/magpie-action/internal/testkit/workertest"
	"github.com/org/magpie-action/internal/worker/build"
	"github.com/org/magpie-action/internal/worker/program"
	"github.com/org/magpie-action/internal/worker/side"
	"github.com/org/magpie-action/report"
)

// buildPair builds the worker's kernels, and returns what each came to on each side.
func buildPair(t *testing.T, w *wt.Worker, base, head wt.Files) (results [][2]build.Result) {
	t.Helper()
	sides, release := w.Lease(base, head)
	defer release()
	pair, jobs := plan(t, w, sides)
	wt.Must(t, pair.Build(t.Context()))
	for _, j := range jobs {
		results = append(results, [2]build.Result{j[side.Base].Result(), j[side.Head].Result()})
	}
	return results
}

func plan(t *testing.T, w *wt.Worker, sides [2]*side.Side) (pair build.Pair, jobs [][2]build.Jobs) {
	t.Helper()
	jobs = make([][2]build.Jobs, len(w.Task.Kernels))
	for which, s := range sides {
		pair[which] = build.New(s, w.Log)
		for i := range jobs {
			var err error
			jobs[i][which], err = pair[which].Add(w.Entry(s, i))
			wt.Must(t, err)
		}
	}
	return pair, jobs
}

func names(r build.Result) string { return strings.Join(slices.Sorted(maps.Keys(r.Made)), " ") }

func TestReusedBuildSaysWhatItMade(t *testing.T) {
	w := wt.New(t, `kernels: [{id: k, type: cpu, compile_command: cp k.c k, bench_command: ./k}]`)
	first := buildPair(t, w, wt.Files{"k.c": "1"}, wt.Files{"k.c": "2"})[0]
	second := buildPair(t, w, wt.Files{"k.c": "1"}, wt.Files{"k.c": "1", "note": ""})[0]
	if b := second[side.Base]; first[side.Base].Reused || !b.Reused || names(b) != "src/k" {
		t.Errorf("base came to %+v, and then to %+v", first[side.Base], b)
	}
	same := func(r [2]build.Result) bool {
		return r[side.Base].Made["src/k"].Hash == r[side.Head].Made["src/k"].Hash
	}
	if same(first) || !same(second) {
		t.Errorf("the builds made %+v, and then %+v", first, second)
	}
}

func TestSharedBuildRunsOnce(t *testing.T) {
	w := wt.New(t, `
builds: {lib: {command: cp lib.c lib}}
kernels:
  - {id: a, type: cpu, build: lib, bench_command: run}
  - {id: b, type: cpu, build: lib, compile_command: cp lib b$N, bench_command: run $M, matrix: {N: [1, 2], M: [1, 2]}}`)
	results := buildPair(t, w, wt.Files{"lib.c": ""}, wt.Files{"lib.c": ""})
	wt.Match(t, names(results[0][side.Head]), "src/lib")
	wt.Match(t, names(results[1][side.Head]), "src/b1 src/b2 src/lib")
	if n := strings.Count(strings.Join(w.Events, "\n"), "build: head: "); n != 3 {
		t.Errorf("head ran %d builds, want 3: %q", n, w.Events)
	}
}

func TestFaultsAreOfTheKindBuild(t *testing.T) {
	for command, want := range map[string]string{
		"exit 1":                  "did not build: compile_command exited with status 1",
		"kill -SEGV $$":           "crashed: compile_command was killed by SIGSEGV.*",
		"echo $N >k":              "did not build: a later compile_command replaced k.*",
		"test -e k || echo $N >k": "did not build: the compile_command for k/N=2 wrote nothing.*",
	} {
		w := wt.New(t, "kernels: [{id: k, type: cpu, compile_command: 'N=$N sh build', bench_command: run, matrix: {N: [1, 2]}}]")
		r := buildPair(t, w, wt.Files{"build": "echo >k$N"}, wt.Files{"build": command})[0]
		if r[side.Base].Fault != nil || r[side.Head].Fault == nil || r[side.Head].Fault.Kind != report.FaultBuild {
			t.Fatalf("%s gave %+v", command, r)
		}
		wt.Match(t, r[side.Head].Fault.Reason, want)
	}
}

func TestEmptyCachesUndoesRuns(t *testing.T) {
	w := wt.New(t, `kernels: [{id: k, type: cpu, compile_command: cp k.c k, bench_command: ./k}]`)
	sides, _ := w.Lease(wt.Files{"k.c": "1"}, wt.Files{"k.c": "2"})
	pair, _ := plan(t, w, sides)
	wt.Must(t, pair.Build(t.Context()))
	built := filepath.Join(sides[side.Head].Dir.Root(), "k")
	wt.Must(t, os.WriteFile(filepath.Join(sides[side.Base].Env["HOME"], "jit"), nil, 0o644))
	wt.Must(t, os.WriteFile(built, []byte("tuned"), 0o644))
	before := pair.CachesFilled()
	wt.Must(t, pair.EmptyCaches(t.Context()))
	data, _ := os.ReadFile(built)
	wt.Match(t, fmt.Sprint(before, pair.CachesFilled(), " ", string(data)), "true false 2")
}

func TestDefaultCompile(t *testing.T) {
	w := wt.New(t, `
compiling: {enable_default_compile: true}
kernels:
  - {id: a, type: cuda, arch: sm_90, working_dir: k, source_files: [k/a.cu, k/a.cuh], testcase_command: ./a.out}
  - {id: b, type: hip, arch: [gfx90a, gfx942], source_files: [a.hip, b.hip], bench_format: resources}`)
	s := w.Side(nil)
	for i, want := range []string{
		`nvcc -O2 -std=c\+\+17 -arch=sm_90 a.cu -o a.out`,
		`hipcc .* --offload-arch=gfx90a --offload-arch=gfx942 -g -shared -fPIC a.hip b.hip -o kernel_\w+\.\w+\.so`,
	} {
		k, err := build.WithDefaultCompile(t.Context(), s, w.Task.Kernels[i].Head)
		wt.Must(t, err)
		wt.Match(t, k.Compile.Text(), want)
	}
}

// variants builds the worker's kernels in one folder, and returns what each then
// finds in the file k, or its fault.
func variants(t *testing.T, w *wt.Worker) string {
	t.Helper()
	host := w.Side(wt.Files{"a": "A", "b": "B"})
	var kernels []*build.Solo
	for i, spec := range w.Task.Kernels {
		s, err := host.ForVariant(spec.ID(), i)
		wt.Must(t, err)
		k := &build.Solo{Builder: build.New(s, w.Log), Entry: w.Entry(s, i), Done: map[string]*build.Job{}}
		_, err = k.Builder.Add(k.Entry)
		wt.Must(t, err)
		p, err := k.Entry.Program(program.Bench, k.Entry.Bench, nil)
		wt.Must(t, err)
		k.Runs = append(k.Runs, p)
		kernels = append(kernels, k)
	}
	restore, err := build.Variants(t.Context(), kernels, host.Env["TMPDIR"])
	wt.Must(t, err)
	var found []string
	for _, k := range kernels {
		wt.Must(t, k.Entry.Side.Restore())
		data, _ := os.ReadFile(filepath.Join(host.Dir.Root(), "k"))
		if k.Fault != nil {
			data = []byte(k.Fault.Reason)
		}
		found = append(found, string(data))
	}
	wt.Must(t, restore())
	return strings.Join(found, " ") + w.Warnings()
}

func TestVariantsRunTheirOwnCode(t *testing.T) {
	for second, want := range map[string]string{
		"install b k":              "A B",
		"test -e k || install b k": "A B", // as make does, it takes the first one's program for up to date
		"true":                     "A did not build: the compile_command of b wrote nothing.*",
		"install ./a k":            "A Aa and b run the same command on the same built files.*",
	} {
		wt.Match(t, variants(t, wt.New(t, `
kernels:
  - {id: a, type: cpu, compile_command: install a k, bench_command: ./k}
  - {id: b, type: cpu, compile_command: '`+second+`', bench_command: ./k}`)), want)
	}
}
