package executor

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"
	"time"

	"github.com/org/magpie-action/internal/ray"
	"github.com/org/magpie-action/internal/ray/frame"
	"github.com/org/magpie-action/internal/ray/pack"
	"github.com/org/magpie-action/internal/worker"
	"github.com/org/magpie-action/internal/worker/proc"
)

const (
	// specFile is the one file of the package that has the job's id as its name.
	specFile = "spec.json"
	// raySpecFormat is the version of a raySpec and of a rayResult.
	raySpecFormat = 1
)

// A raySpec is everything that the worker is told.
type raySpec struct {
	Format int
	TaskID string
	Task   worker.Task
	Trees  pack.Manifest
	Env    map[string]string
	// SharedStorage is empty for the default.
	SharedStorage string
	// ShowGPUs means that none is reserved, and the task may use the node's.
	ShowGPUs bool
}

// A rayResult is the worker's last word.
type rayResult struct {
	Outcome outcome
	// Damaged says what is wrong with a package. Nothing was run.
	Damaged string `json:",omitempty"`
}

func workRay(ctx context.Context, args []string) error {
	switch {
	case len(args) == 3 && args[0] == "keep":
		return keepWorker(ctx, args[1], args[2])
	case len(args) == 2 && args[0] == "run":
		return runRayJob(ctx, args[1], os.Stdout)
	case len(args) == 2 && args[0] == "stop":
		return stopOrphan(ctx, args[1])
	}
	return errors.New("this command is started by Ray, not by hand")
}

// keepWorker runs the worker as its child, so that when either of the two is
// killed, for its memory say, the other ends the kernels.
func keepWorker(ctx context.Context, job, shell string) error {
	if strconv.Itoa(os.Getppid()) != shell {
		return errors.New("the job was stopped as it started")
	}
	// When a node fails, Ray kills the job's process group.
	if _, err := syscall.Setsid(); err != nil {
		return fmt.Errorf("leaving the job's process group: %w", err)
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	if os.Getenv(ray.LifelineVar) != "" {
		os.Unsetenv(ray.LifelineVar)
		go func() {
			_, _ = io.Copy(io.Discard, os.Stdin)
			stop()
		}()
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, self, "worker", "ray", "run", job)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = stopGrace
	if err = cmd.Run(); err != nil {
		proc.Sweep()
	}
	return err
}

// runRayJob runs a job's task, and writes its events and result to log.
func runRayJob(ctx context.Context, job string, log io.Writer) error {
	frames, err := frame.NewWriter(log, job)
	if err != nil {
		return err
	}
	result := runSpec(ctx, job, thinned(func(e worker.Event) { _ = frames.Event(e) }))
	if ctx.Err() != nil {
		// The same signal may have reached a kernel, which then seemed to crash.
		return errors.New("stopped before the task was done")
	}
	return frames.Result(result)
}

func runSpec(ctx context.Context, job string, emit func(worker.Event)) rayResult {
	folders := takePackages()
	if folders[job] == "" {
		return rayResult{Damaged: "the task's description was not unpacked"}
	}
	var spec raySpec
	path := filepath.Join(folders[job], specFile)
	data, err := os.ReadFile(path)
	if err == nil {
		_ = os.Remove(path) // it may hold secrets from env_vars, and Ray would cache it
		err = json.Unmarshal(data, &spec)
	}
	if spec.Format != 0 && spec.Format != raySpecFormat {
		return rayResult{Outcome: outcome{Usage: true, Error: "the node's magpie is of another release than this one: install the same on both, or leave install_magpie out"}}
	}
	if err != nil {
		return rayResult{Damaged: "the task's description: " + err.Error()}
	}
	trees, err := pack.Open(spec.Trees, func(name string) string { return folders[name] })
	if err != nil {
		return rayResult{Damaged: err.Error()}
	}
	defer trees.Close()
	shared := spec.applyEnv()
	spec.Task.Results = spec.resultsDir(shared)

	// Ray sets no limit, and a driver that has vanished cannot stop the job.
	limit := spec.Task.TimeLimit()
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("it passed its limit of %v", limit))
	defer cancel()
	o := serve(ctx, &spec.Task, trees, emit)
	if o.Report != nil {
		if err := spec.keepResult(shared, o); err != nil {
			o.Report.Warnings = append(o.Report.Warnings, err.Error())
		}
	}
	return rayResult{Outcome: o}
}

// thinned keeps the log short: it cuts long events, and drops transient ones
// that come faster than anybody polls.
func thinned(emit func(worker.Event)) func(worker.Event) {
	const maxText, gap = 4000, 500 * time.Millisecond
	var mu sync.Mutex
	var last time.Time
	return func(e worker.Event) {
		mu.Lock()
		defer mu.Unlock()
		if e.Transient {
			if time.Since(last) < gap {
				return
			}
			last = time.Now()
		}
		e.Text = e.Text[:min(len(e.Text), maxText)]
		emit(e)
	}
}
