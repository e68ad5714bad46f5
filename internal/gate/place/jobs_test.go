package place

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/org/magpie-action/executor"
	"github.com/org/magpie-action/internal/config"
	"github.com/org/magpie-action/internal/worker"
)

// kernels makes one from each of specs: its id, and then the builds that it needs.
func kernels(specs ...string) (all []worker.Kernel) {
	for _, spec := range specs {
		words := strings.Fields(spec)
		entry := config.Kernel{ID: words[0], Builds: words[1:]}
		all = append(all, worker.Kernel{Base: entry, Head: &entry})
	}
	return all
}

func ids(kernels []worker.Kernel) (joined string) {
	for _, k := range kernels {
		joined += k.Base.ID
	}
	return joined
}

func rayOptions() executor.Options { return executor.Options{Ray: &config.Ray{ClusterAddress: "head"}} }

func TestGroup(t *testing.T) {
	var got []string
	for _, g := range Group([]Part{
		{Kernels: kernels("a")},
		{Kernels: kernels("b"), Options: rayOptions()},
		{Kernels: kernels("c"), ServerGPUs: 2},
		{Kernels: kernels("d"), Options: rayOptions(), ServerGPUs: 8},
		{Kernels: kernels("e"), Options: rayOptions()},
		{Kernels: kernels("f"), Options: executor.Options{Container: &config.Container{}}},
	}) {
		got = append(got, fmt.Sprintf("%s %s %d", ids(g.Kernels), Environment(g.Options), g.ServerGPUs))
	}
	if diff := cmp.Diff([]string{"ac local 2", "be ray 0", "d ray 8", "f container 0"}, got); diff != "" {
		t.Error(diff)
	}
}

func TestPools(t *testing.T) {
	targets := []config.Target{
		{Name: "h100", Placement: config.Placement{AcceleratorType: "H100"}, Env: map[string]string{"ARCH": "90", "MODE": "target"}},
		{Name: "mi300", Placement: config.Placement{AcceleratorType: "MI300"}},
	}
	if pools := Pools(executor.Options{}, targets, nil); len(pools) != 1 || pools[0].Target.Name != "" {
		t.Errorf("a local run has the pools %+v", pools)
	}
	if pools := Pools(rayOptions(), targets, []string{"mi*"}); len(pools) != 1 || pools[0].Target.Name != "mi300" {
		t.Errorf("mi* chose %+v", pools)
	}
	pools := Pools(rayOptions(), targets, nil)
	if len(pools) != 2 || pools[0].Options.Ray.Placement.AcceleratorType != "H100" || pools[1].Options.Ray.Placement.AcceleratorType != "MI300" {
		t.Fatalf("got %+v", pools)
	}
	task := &worker.Task{Change: "pr", Head: worker.Side{Env: map[string]string{"MODE": "head"}}}
	own := pools[0].Task(task)
	if own.Change != "pr@h100" || own.Base.Env["MODE"] != "target" || own.Head.Env["MODE"] != "head" || own.Head.Env["ARCH"] != "90" || len(task.Head.Env) != 1 {
		t.Errorf("%+v became %+v", task, own)
	}
}

func TestSpread(t *testing.T) {
	onRay := Pool{Options: rayOptions()}
	takesTwo := Job{Options: withPlacement(rayOptions(), config.Placement{PreferNode: "2"})}
	for name, test := range map[string]struct {
		mode   string
		idle   string
		others []Job
		want   string // each job's kernels and its preferred node
	}{
		"a node for each build": {idle: "4 3 2 1", want: "c@1 abd@2 e@3"},
		"fewer nodes":           {idle: "2 1", want: "ce@1 abd@2"},
		"one node":              {idle: "1", want: "abcde@"},
		"a node that is taken":  {idle: "1 2 3", others: []Job{takesTwo}, want: "ce@1 abd@3"},
		"beside a local job":    {idle: "1 2", others: []Job{{}}, want: "ce@1 abd@2"},
		"a ranking":             {mode: worker.Rank, idle: "1 2", want: "abcde@"},
	} {
		task := &worker.Task{Mode: test.mode, Kernels: kernels("a x", "b y", "c", "d x y", "e z")}
		var got []string
		for _, job := range Spread(onRay, task, strings.Fields(test.idle), test.others) {
			got = append(got, ids(job.Task.Kernels)+"@"+job.Options.Ray.Placement.PreferNode)
		}
		if strings.Join(got, " ") != test.want {
			t.Errorf("%s: got %q, want %s", name, got, test.want)
		}
	}
	if CanSpread(Pool{}, &worker.Task{Kernels: kernels("a", "b")}) || CanSpread(onRay, &worker.Task{Kernels: kernels("a x", "b x")}) {
		t.Error("a local task, or one of a single build, can be spread")
	}
}
