package job

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/org/magpie-action/internal/ray/frame"
	"github.com/org/magpie-action/internal/transport"
	"github.com/org/magpie-action/internal/usage"
	"github.com/org/magpie-action/internal/version"
	"github.com/org/magpie-action/internal/worker"
)

// be makes this program the given release.
func be(t *testing.T, release string) {
	old := version.Version
	t.Cleanup(func() { version.Version = old })
	version.Version = release
}

// resultFor runs the worker on a spec, and returns the result from its log.
func resultFor(t *testing.T, spec []byte) (res result) {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "py_modules_files", "magpie-1")
	t.Setenv("PYTHONPATH", dir)
	t.Setenv("MAGPIE_CACHE_DIR", t.TempDir())
	var log bytes.Buffer
	frames := frame.NewReader("magpie-1", func(json.RawMessage) {})
	if err := errors.Join(
		os.MkdirAll(dir, 0o755),
		os.WriteFile(filepath.Join(dir, specFile), spec, 0o644),
		runJob(t.Context(), "magpie-1", &log),
		frames.Scan(&log),
		frames.Result(&res),
	); err != nil {
		t.Fatal(err)
	}
	return res
}

// newSpec returns the spec of a task that any worker fails at once, naming its mode.
func newSpec(t *testing.T) []byte {
	data, err := json.Marshal(spec{Stamp: ownStamp(), Task: worker.Task{Mode: "no-such-mode"}, SharedStorage: t.TempDir() + "/none"})
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestWorkerOfTheSameReleaseRunsTheTask(t *testing.T) {
	if _, err := resultFor(t, newSpec(t)).unpack(installRemedy); err == nil || !strings.Contains(err.Error(), "no-such-mode") {
		t.Errorf("got %v", err)
	}
}

func TestWorkerOfAnotherReleaseIsRefused(t *testing.T) {
	be(t, "v1.2.0")
	spec := newSpec(t)
	be(t, "v1.3.0")
	res := resultFor(t, spec)
	if strings.Contains(res.Outcome.Error, "no-such-mode") {
		t.Error("the worker ran the task")
	}
	be(t, "v1.2.0")
	for remedy, run := range map[string]*taskRun{
		"leave install_magpie out": {},
		"sent from /opt/arm/magpie, so check out the driver's release, build it by CGO_ENABLED=0 GOOS=linux GOARCH=arm64": {
			binary: &transport.Binary{Path: "/opt/arm/magpie", Machine: "aarch64"},
		},
	} {
		const names = "the worker is magpie v1.3.0, and the driver is magpie v1.2.0: "
		if _, err := res.unpack(run.releaseRemedy()); !usage.Is(err) || !strings.HasPrefix(err.Error(), names) || !strings.Contains(err.Error(), remedy) {
			t.Errorf("got %v, want %q", err, remedy)
		}
	}
}

func TestWorkerOfTheFirstReleaseIsRefused(t *testing.T) {
	be(t, "v1.2.0")
	// That worker runs any spec whose Format it reads as 0 or 1.
	var seen struct{ Format int }
	if err := json.Unmarshal(newSpec(t), &seen); err != nil || seen.Format <= 1 {
		t.Errorf("it would read the format %d: %v", seen.Format, err)
	}
	const answer = `{"Outcome":{"Error":"the node's magpie is of another release than this one: install the same on both, or leave install_magpie out","Usage":true}}`
	var res result
	if err := json.Unmarshal([]byte(answer), &res); err != nil {
		t.Fatal(err)
	}
	if _, err := res.unpack(installRemedy); !usage.Is(err) || !strings.Contains(err.Error(), "an earlier release") || !strings.Contains(err.Error(), "v1.2.0") {
		t.Errorf("got %v", err)
	}
}

func TestDriverOfAnotherReleaseIsToldWhy(t *testing.T) {
	be(t, "v1.2.0")
	for spec, driver := range map[string]string{
		`{"Format": 1, "Task": {"Mode": "compare"}}`:     "an earlier release",
		`{"Format": 9, "Release": "v2.0.0", "Task": []}`: "magpie v2.0.0",
	} {
		_, err := resultFor(t, []byte(spec)).Outcome.Unpack()
		if !usage.Is(err) || !strings.Contains(err.Error(), "the worker is magpie v1.2.0, and the driver is "+driver) {
			t.Errorf("%s: got %v", spec, err)
		}
	}
}

func TestDamagedSpecIsNoOtherRelease(t *testing.T) {
	spec := newSpec(t)
	_, err := resultFor(t, spec[:len(spec)/2]).unpack(installRemedy)
	if fault, ok := errors.AsType[*clusterFault](err); !ok || !fault.damaged {
		t.Errorf("got %v", err)
	}
}
