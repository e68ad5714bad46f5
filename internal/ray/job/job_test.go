package job

// The tests that need a cluster are in internal/testkit/raytest.

import (
	"errors"
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/org/magpie-action/internal/config"
	"github.com/org/magpie-action/internal/ray"
	"github.com/org/magpie-action/internal/transport"
	"github.com/org/magpie-action/internal/usage"
	"github.com/org/magpie-action/internal/worker"
)

func TestDemand(t *testing.T) {
	cpu, pinned, gpu := config.Kernel{Type: "cpu"}, config.Kernel{Type: "cpu", CPUs: 4}, config.Kernel{Type: "pytorch"}
	asks := func(cpus, gpus float64) ray.Demand {
		return ray.Demand{Resources: ray.Resources{CPUs: cpus, GPUs: gpus}}
	}
	for name, test := range map[string]struct {
		base, head config.Kernel
		placement  config.Placement
		want       ray.Demand
		refusal    string
	}{
		"CPU kernel":     {base: cpu, head: cpu, want: asks(1, 0)},
		"either side":    {base: pinned, head: gpu, want: asks(4, 1)},
		"given":          {base: gpu, head: pinned, placement: config.Placement{CPUs: new(16.0), GPUs: new(8.0)}, want: asks(16, 8)},
		"no CPUs":        {base: cpu, head: cpu, placement: config.Placement{CPUs: new(0.0)}, want: asks(ray.Trace, 0)},
		"no GPUs":        {base: gpu, head: gpu, placement: config.Placement{GPUs: new(0.0)}, want: ray.Demand{Resources: ray.Resources{CPUs: 1}, PreferGPUNode: true, NeedGPUNode: true}},
		"too few CPUs":   {base: cpu, head: pinned, placement: config.Placement{CPUs: new(2.0)}, refusal: "pinned to 4 CPUs"},
		"part of a GPU":  {base: gpu, head: gpu, placement: config.Placement{GPUs: new(1.5)}, refusal: "whole numbers"},
		"GPU as a group": {base: gpu, head: gpu, placement: config.Placement{Resources: map[string]float64{"GPU": 1}}, refusal: "entrypoint_num_gpus"},
	} {
		got, err := demandOf(&worker.Task{Kernels: []worker.Kernel{{Base: test.base, Head: &test.head}, {Base: cpu}}}, test.placement)
		if test.refusal != "" {
			if !usage.Is(err) || !strings.Contains(err.Error(), test.refusal) {
				t.Errorf("%s: got %v, want %q", name, err, test.refusal)
			}
		} else if diff := cmp.Diff(test.want, got, cmpopts.EquateEmpty()); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", name, err, diff)
		}
	}
}

func TestKeysWithoutEffectWarn(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("skipped: this program could not be sent to a node")
	}
	t.Setenv(transport.BinaryVar, "")
	e := &Executor{cfg: config.Ray{
		MagpieInstallPath: t.TempDir(), NumNodes: 2, MultiNode: true, GPUsPerNode: 4,
		EnvVars: map[string]string{"HIP_VISIBLE_DEVICES": "3", "RAY_X": "1", "SECRET": "s"},
	}}
	task, err := e.prepare(&worker.Task{Kernels: []worker.Kernel{{Base: config.Kernel{Type: "hip"}}}}, nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	for _, key := range []string{"magpie_install_path", "num_nodes", "HIP_VISIBLE_DEVICES"} {
		if !strings.Contains(strings.Join(task.warnings, "\n"), key) {
			t.Errorf("no warning names %s: %q", key, task.warnings)
		}
	}
	forRay, forWorker := task.variables(false)
	if diff := cmp.Diff(map[string]string{"SECRET": "s", "MAGPIE_TOTAL_GPUS": "8"}, forWorker); diff != "" || forRay["RAY_X"] != "1" || len(forRay) != 2 {
		t.Errorf("Ray gets %v, and the worker:\n%s", forRay, diff)
	}
}

func TestFailures(t *testing.T) {
	for name, test := range map[string]struct {
		job   ray.Job
		want  string
		again bool
	}{
		"AMD's magpie on the node": {job: ray.Job{ExitCode: new(2), Message: "logs:\nmagpie: error: invalid choice: 'worker'\nRunning entrypoint for job j: m=magpie\n"}, want: "invalid choice"},
		"Ray refused the job":      {job: ray.Job{ErrorType: "JOB_SUPERVISOR_ACTOR_START_FAILURE", Message: "Traceback\nValueError: bad resource\n"}, want: "bad resource"},
		"node died":                {job: ray.Job{Message: "Job supervisor actor died:\nits node has died."}, want: "its node has died", again: true},
		"shell killed":             {job: ray.Job{ExitCode: new(-9)}, want: "killed", again: true},
		"binary missing":           {job: ray.Job{ExitCode: new(exitDamaged)}, want: "damaged", again: true},
		"Arm node":                 {job: ray.Job{ExitCode: new(exitWrongPlatform), Message: "logs:\n" + platformPrefix + "Linux aarch64\n"}, want: "GOARCH=arm64"},
	} {
		test.job.Status = ray.Failed
		err := failure(&test.job, false)
		if _, again := errors.AsType[*clusterFault](err); again != test.again || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%s: got %v, to be tried again: %v", name, err, again)
		}
	}
}

func TestPackagesLeavePythonPath(t *testing.T) {
	const spec = "/session/runtime_resources/py_modules_files/magpie-1"
	t.Setenv("PYTHONPATH", spec+":/opt/magpie-tools:")
	if folders := takePackages(); len(folders) != 1 || folders["magpie-1"] != spec || os.Getenv("PYTHONPATH") != "/opt/magpie-tools" {
		t.Errorf("took %v and left %q", folders, os.Getenv("PYTHONPATH"))
	}
}
