// Package container runs a task in a Docker or podman container on this machine.
//
// [Executor] is the driver's end. It chooses the image, the mounts and the GPUs,
// and starts the engine's command line with this program as the container's first
// process, so the image needs nothing of Magpie's. That process calls [Work], and
// from there the two ends talk through package pipe.
package container

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"

	"github.com/org/magpie-action/internal/config"
	"github.com/org/magpie-action/internal/environ"
	"github.com/org/magpie-action/internal/pipe"
	"github.com/org/magpie-action/internal/transport"
	"github.com/org/magpie-action/internal/tree"
	"github.com/org/magpie-action/internal/usage"
	"github.com/org/magpie-action/internal/worker"
	"github.com/org/magpie-action/report"
)

// An Executor runs each task in a new container.
type Executor struct {
	cfg config.Container
	dev string // the folder of the host's devices
}

// New returns an executor for the image that cfg names. It starts nothing.
func New(cfg config.Container) (*Executor, error) {
	if cfg.Image == "" && len(cfg.Images) == 0 {
		return nil, usage.Errorf("a container needs an image: give --docker-image, or set scheduler.docker_image")
	}
	return &Executor{cfg: cfg, dev: "/dev"}, nil
}

// workerPath is where the worker's binary is mounted.
const workerPath = "/.magpie/magpie"

// Execute runs the task, first pulling the image if the engine lacks it.
func (c *Executor) Execute(ctx context.Context, task *worker.Task, trees tree.Source, progress func(worker.Event)) (*report.Report, error) {
	host := environ.Parse(os.Environ())
	name, err := c.chooseImage(ctx, host)
	if err != nil {
		return nil, err
	}
	e, err := findEngine(ctx, host)
	if err != nil {
		return nil, err
	}
	img, err := e.image(ctx, name, progress)
	if err != nil {
		return nil, err
	}
	l, err := c.plan(e, img, task, host)
	if err != nil {
		return nil, err
	}
	env, err := json.Marshal(l.env)
	if err != nil {
		return nil, err
	}

	id := "magpie-" + strings.ToLower(rand.Text()[:12])
	args := slices.Concat([]string{"run", "--name", id}, l.flags, []string{img.ID, "worker", "container"})
	progress(worker.Event{Stage: worker.StageStart, Text: fmt.Sprintf("%s, with %s", name, e.name())})
	rep, err := pipe.Process{
		Executor: "container",
		Preamble: append(env, '\n'),
		Command:  func(ctx context.Context) (*exec.Cmd, error) { return e.command(ctx, args...), nil },
		CleanUp:  func(int) { e.remove(ctx, id) },
		Remedy:   "check out the driver's release, " + transport.BuildAdvice(img.Architecture),
	}.Execute(ctx, task, trees, progress)
	if errors.Is(err, pipe.ErrWorkerGone) {
		return nil, fmt.Errorf("running %s with %s: %w%s", name, e.name(), err, advice(err.Error()))
	} else if err != nil {
		return nil, err
	}
	rep.Nodes[0].Host, _ = os.Hostname()
	return rep, nil
}

// advice explains the failures whose cause an engine does not name.
func advice(message string) string {
	has := func(s string) bool { return strings.Contains(message, s) }
	switch {
	case has("could not select device driver") || has("CDI device"):
		return "\nthe engine cannot hand over NVIDIA GPUs: install the NVIDIA Container Toolkit"
	case has("source path does not exist"):
		return "\nthe engine must run on this machine, and see the same files as magpie"
	case has("exec "+workerPath) || has("GLIBC_"):
		return "\nthe image cannot run a magpie that needs this machine's libraries: " + transport.BuildAdvice(runtime.GOARCH)
	case has("exit status 137"):
		return "\nthe container was killed, as it is when it runs out of memory"
	}
	return ""
}
