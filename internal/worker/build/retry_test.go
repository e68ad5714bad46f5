package build_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	wt "github.com/org/magpie-action/internal/testkit/workertest"
	"github.com/org/magpie-action/internal/worker/build"
	"github.com/org/magpie-action/internal/worker/program"
	"github.com/org/magpie-action/internal/worker/side"
)

// stumbling returns a tree whose build does something else in its first few tries,
// and counts them all in a file.
func stumbling(count string, times int, how string) wt.Files {
	return wt.Files{"build.sh": fmt.Sprintf(`echo >>%[1]s
if test $(wc -l <%[1]s) -le %[2]d; then %[3]s; fi
test -e $MAGPIE_CACHE/k || echo whole >$MAGPIE_CACHE/k`, count, times, how)}
}

func lines(path string) int {
	data, _ := os.ReadFile(path)
	return strings.Count(string(data), "\n")
}

func TestAFailedBuildIsTriedAgain(t *testing.T) {
	const poison = "echo half >$MAGPIE_CACHE/k; "
	for _, tt := range []struct {
		base, head int // how many tries fail
		how, want  string
	}{
		{1, 0, poison + "kill -KILL $$", `whole \| whole after 2 and 1`},
		{0, 1, poison + "exit 1", `whole \| whole after 1 and 2`},
		{2, 1, "exit 1", `whole \| whole after 3 and 2`},
		{9, 0, poison + "exit 1", `failed \| whole after 3 and 1`},
		{0, 9, poison + "exit 1", `whole \| failed after 1 and 2`},
		{9, 9, "exit 1", `failed \| failed after 2 and 2`},
	} {
		w := wt.New(t, `kernels: [{id: k, type: cpu, compile_command: sh build.sh, bench_command: cat $MAGPIE_CACHE/k}]`)
		base, head := t.TempDir()+"/tries", t.TempDir()+"/tries"
		got := push(t, w, stumbling(base, tt.base, tt.how), stumbling(head, tt.head, tt.how))
		wt.Match(t, fmt.Sprint(got, " after ", lines(base), " and ", lines(head)), tt.want)
	}
}

func TestAHangCostsTwoTimeouts(t *testing.T) {
	w := wt.New(t, `kernels: [{id: k, type: cpu, compile_command: sh build.sh, compile_timeout: 100ms, bench_command: 'true'}]`)
	sides, _ := w.Lease(wt.Files{"build.sh": "exec sleep 60"}, nil)
	pair, _ := plan(t, w, sides)
	pair[side.Head] = build.New(sides[side.Head], w.Log)
	wt.Must(t, pair.Build(t.Context()))
	wt.Match(t, said(w, "base"), "trying k again")
}

func TestAFailedBuildPoisonsNoLaterRun(t *testing.T) {
	w := wt.New(t, `kernels: [{id: k, type: cpu, compile_command: sh build.sh, bench_command: cat $MAGPIE_CACHE/k}]`)
	base, head := stumbling(t.TempDir()+"/tries", 3, "echo half >$MAGPIE_CACHE/k; exit 1"), stumbling(t.TempDir()+"/tries", 0, ":")
	wt.Match(t, push(t, w, base, head), `failed \| whole`)
	wt.Match(t, push(t, w, base, head), `whole \| whole`)
	wt.Match(t, said(w, "base"), "building afresh: the last build failed or was cut short")
}

// The base of a new kernel fails for want of its source, at every push.
func TestAFailureThatLeavesNothingCostsNoOtherBuild(t *testing.T) {
	count := t.TempDir() + "/builds"
	w := wt.New(t, `
builds: {lib: 'touch lib; echo >>`+count+`; sleep 0.05'}
kernels: [{id: k, type: cpu, build: lib, compile_command: cp new.c k, bench_command: cat k}]`)
	for range 2 {
		wt.Match(t, push(t, w, nil, wt.Files{"new.c": "1"}), `failed \| 1`)
	}
	wt.Match(t, lines(count), "2")
}

func TestBlame(t *testing.T) {
	const compile = "echo $PWD/k.c:$LINE: error: in $TMPDIR/cc$$.o; exit 1"
	for _, tt := range []struct{ base, head, want string }{
		{"true", "exit 1", "<nil> did not build[^(]*"},
		{"exit 1", "true", "<nil> <nil>"},
		{"no-such-cc", "true", "<nil> <nil>"},
		{"true", "./deleted.sh", "<nil> did not build.*"},
		{"true", "no-such-cc || :; exit 1", "<nil> did not build.*"},
		{"LINE=3; " + compile, "echo compiling more; LINE=14; " + compile, "k fails to build on base as it does on head.*k.c:14: error.*"},
		{compile, "echo error: another; " + compile, `<nil> did not build.*\(base does not build either\).*`},
		{"kill -KILL $$", "kill -KILL $$", "k fails to build on base as it does on head.*SIGKILL.*"},
		{"no-such-cc", "no-such-cc", "the worker lacks no-such-cc, .*"},
		{"true", "env no-such-cc", "the worker lacks no-such-cc, .*"},
		{"true", "make CC=no-such-cc k", "the worker lacks no-such-cc, .*"},
		{"echo $PWD/../../head-0123456789abcdef | sed 's|base[^/]*/src/../../||'; exit 1", "true", "the build of k keeps files where base and head share them.*"},
	} {
		w := wt.New(t, `kernels: [{id: k, type: cpu, compile_command: sh build.sh, bench_command: run}]`)
		sides, _ := w.Lease(wt.Files{"build.sh": tt.base}, wt.Files{"build.sh": tt.head, "k.c": ""})
		pair, jobs := plan(t, w, sides)
		wt.Must(t, pair.Build(t.Context()))
		faults, err := pair.AttributeFaults(&w.Task.Kernels[0], [2]*program.Fault{jobs[0][side.Base].Result().Fault, jobs[0][side.Head].Result().Fault})
		wt.Match(t, fmt.Sprint(err, " ", faults[side.Head]), tt.want)
	}
}
