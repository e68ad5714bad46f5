package runner_test

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/org/magpie-action/internal/read/harness"
	wt "github.com/org/magpie-action/internal/testkit/workertest"
	"github.com/org/magpie-action/internal/worker/program"
	"github.com/org/magpie-action/internal/worker/runner"
)

// newCommand returns the runner for an entry with the given keys.
func newCommand(t *testing.T, keys string, mayPrintNothing bool, fallback *harness.Options) *runner.Command {
	t.Helper()
	w := wt.New(t, "kernels:\n- id: k\n  type: cpu\n  "+strings.ReplaceAll(keys, "\n", "\n  "))
	e := w.Entry(w.Side(nil), 0)
	p, err := e.Program(program.Bench, e.Bench, nil)
	wt.Must(t, err)
	c, err := runner.NewCommand(e, nil, p, runner.Reader{Options: e.Output, Fallback: fallback}, mayPrintNothing)
	wt.Must(t, err)
	return c
}

func outcome(t *testing.T, r runner.Runner, round runner.Round) string {
	t.Helper()
	result, err := r.Run(t.Context(), round)
	switch fault := program.AsFault(err); {
	case fault != nil:
		return string(fault.Kind)
	case errors.Is(err, harness.ErrConfig):
		return "config"
	case err != nil:
		t.Fatal(err)
	case result.Format == harness.Wall:
		return "wall"
	}
	return fmt.Sprint(result.Measurements[0].Value)
}

func printing(value, unit string) string {
	return `bench_command: [sh, -c, 'echo "[{\"unit\": \"` + unit + `\", \"value\": ` + value + `}]"']`
}

func TestFaultsHaveKinds(t *testing.T) {
	for keys, want := range map[string]string{
		printing("2", "s"):                           "2",
		"bench_command: exit 3":                      "crash",
		"bench_command: kill -SEGV $$":               "crash",
		"bench_command: echo done":                   "no_number",
		"bench_command: sleep 60\ntimeout: 1s":       "timeout",
		"bench_command: echo BAD\nfail_pattern: BAD": "wrong",
		"bench_command: echo\nbench_output: r.json":  "no_number",
		printing("2", "widgets"):                     "config",
	} {
		wt.Match(t, outcome(t, newCommand(t, keys, false, nil), runner.Round{Seed: 1, WarmUp: true}), want)
	}
}

func TestEachRunGetsItsSeed(t *testing.T) {
	c := newCommand(t, printing("$DRAW", "s")+"\nenv: {DRAW: '${MAGPIE_SEED}0'}", false, nil)
	c.RunEnv = map[string]string{"ONLY_RUNS": "1"}
	wt.Match(t, outcome(t, c, runner.Round{Seed: 4}), "40")
	wt.Match(t, outcome(t, c, runner.Round{Seed: 7}), "70")
	if env := c.Program().Env; env[runner.SeedVar] != "7" || env["ONLY_RUNS"] != "" {
		t.Errorf("a profiler gets %v", env)
	}
	wt.Match(t, c.Log(), `\$ bench_command\n.*70.*\n`)
}

func TestOnlyWarmUpFallsBackOnTheWallClock(t *testing.T) {
	c := newCommand(t, "bench_command: echo passed", true, nil)
	wt.Match(t, outcome(t, c, runner.Round{Seed: 1, WarmUp: true}), "wall")
	wt.Match(t, outcome(t, c, runner.Round{Seed: 1}), "no_number")
	wt.Match(t, outcome(t, c, runner.Round{Seed: 1, WallClock: true}), "wall")
}

func TestBaseFallsBackOnHeadsOptions(t *testing.T) {
	c := newCommand(t, printing("2", "widgets"), false, &harness.Options{Metrics: []harness.Metric{{Match: "*", Better: harness.Lower}}})
	wt.Match(t, outcome(t, c, runner.Round{Seed: 1}), "config")
	wt.Match(t, outcome(t, c, runner.Round{Seed: 1, WarmUp: true}), "2")
	wt.Match(t, outcome(t, c, runner.Round{Seed: 1}), "2")
}

func TestNoRunReadsAnothersFile(t *testing.T) {
	c := newCommand(t, `bench_command: test -e ran || echo '[{"unit":"s","value":2}]' >r.json; touch ran`+"\nbench_output: r.json", false, nil)
	wt.Match(t, outcome(t, c, runner.Round{Seed: 1}), "2")
	wt.Match(t, outcome(t, c, runner.Round{Seed: 1}), "no_number")
}

func TestSeedsFitAndDiffer(t *testing.T) {
	seen := map[int64]bool{}
	for n := range 1000 {
		seed := runner.Seed("key", n)
		if seed < 1 || seed > math.MaxInt32-1 || seen[seed] {
			t.Fatalf("seed %d is %d", n, seed)
		}
		seen[seed] = true
	}
}
