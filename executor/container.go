package executor

import (
	"cmp"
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
	"github.com/org/magpie-action/internal/glob"
	"github.com/org/magpie-action/internal/tree"
	"github.com/org/magpie-action/internal/usage"
	"github.com/org/magpie-action/internal/worker"
	"github.com/org/magpie-action/internal/worker/machine/gpu"
	"github.com/org/magpie-action/report"
)

// container runs the worker in an image, as the first process of a container on
// this machine. The image needs nothing of ours: this program is mounted in.
type container struct {
	cfg config.Container
	dev string // the folder of the host's devices
}

var _ Executor = (*container)(nil)

func newContainer(opts Options) (Executor, error) {
	switch cfg := opts.Container; {
	case opts.Unprivileged:
		return nil, usage.Errorf("kernels are confined to an unprivileged user here, which may not start containers: " +
			"use the composite action, org/magpie-action/action, or run them locally or on Ray")
	case cfg.Image == "" && len(cfg.Images) == 0:
		return nil, usage.Errorf("a container needs an image: give --docker-image, or set scheduler.docker_image")
	}
	return &container{cfg: *opts.Container, dev: "/dev"}, nil
}

// workerPath is where this program is mounted.
const workerPath = "/.magpie/magpie"

// A launch is what a container is started with.
type launch struct {
	flags []string
	// env goes to the worker over its input, so that neither a command line nor
	// the engine's record of the container shows it.
	env environ.Env
}

func (l *launch) add(flags ...string) { l.flags = append(l.flags, flags...) }

func (c *container) Execute(ctx context.Context, task *worker.Task, trees tree.Source, progress func(worker.Event)) (*report.Report, error) {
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
	greeting, err := json.Marshal(l.env)
	if err != nil {
		return nil, err
	}

	id := "magpie-" + strings.ToLower(rand.Text()[:12])
	args := slices.Concat([]string{"run", "--name", id}, l.flags, []string{img.ID, "worker", "container"})
	progress(worker.Event{Stage: worker.StageStart, Text: fmt.Sprintf("%s, with %s", name, e.name())})
	rep, err := child{
		kind: "container", greeting: append(greeting, '\n'),
		command: func(ctx context.Context) (*exec.Cmd, error) { return e.command(ctx, args...), nil },
		mop:     func(int) { e.remove(ctx, id) },
	}.run(ctx, task, trees, progress)
	if errors.Is(err, errWorkerGone) {
		return nil, fmt.Errorf("running %s with %s: %w%s", name, e.name(), err, advice(err.Error()))
	} else if err != nil {
		return nil, err
	}
	rep.Nodes[0].Host, _ = os.Hostname()
	return rep, nil
}

func (c *container) chooseImage(ctx context.Context, host environ.Env) (string, error) {
	name := c.cfg.Image
	if name == "" {
		devices, _ := gpu.List(ctx, host.Clean(nil)) // a machine without a tool has no GPU to go by
		devices, arch := gpu.Visible(devices, host), ""
		if i := append(slices.Clip(c.cfg.GPUDevices), 0)[0]; i < len(devices) {
			arch = devices[i].Arch
		}
		if name = cmp.Or(c.cfg.Images[arch], c.cfg.Images[""]); name == "" {
			return "", usage.Errorf("no image is known for this machine's GPU (%s): give --docker-image, or set docker_image", cmp.Or(arch, "none was found"))
		}
	}
	if !config.IsImage(name) {
		return "", usage.Errorf("%q is not the name of an image: give one such as rocm/pytorch:latest", name)
	}
	return name, nil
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
		return "\nthe image cannot run a magpie that needs this machine's libraries: " + buildAdvice(runtime.GOARCH)
	case has("exit status 137"):
		return "\nthe container was killed, as it is when it runs out of memory"
	}
	return ""
}

func (c *container) plan(e *engine, img image, task *worker.Task, host environ.Env) (*launch, error) {
	// The image's id is in the environment so that a build is reused only in the
	// image that made it.
	l := &launch{env: environ.Env{"CONTAINER_IMAGE_ID": img.ID}}
	for name, value := range host.Clean(task.PassEnv) {
		if glob.AnyName(task.PassEnv, name) {
			l.env[name] = value
		}
	}
	l.add("--rm", "--interactive", "--log-driver=none", "--no-healthcheck", "--workdir=/", "--entrypoint="+workerPath,
		"--cap-drop=ALL", "--security-opt=no-new-privileges")
	l.add(e.flags()...)
	if !c.cfg.Network {
		// Distributed runtimes look up the host's name, even to talk to themselves.
		l.add("--network=none", "--hostname=localhost")
	}
	if c.cfg.SharedMemory {
		l.add("--shm-size=16g")
	}
	binary, err := binaryFor(img)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(c.addMounts(l, e, binary, task, host), c.addGPUs(l, e, task, host)); err != nil {
		return nil, err
	}
	l.env = l.env.With(c.cfg.Env)
	return l, nil
}

// binaryFor returns the path of a magpie that the image can run.
func binaryFor(img image) (string, error) {
	path := os.Getenv(workerBinaryVar)
	if path == "" {
		if runtime.GOOS != "linux" || runtime.GOARCH != img.Architecture {
			return "", usage.Errorf("this magpie is built for %s/%s, and the image needs one for linux/%s: %s",
				runtime.GOOS, runtime.GOARCH, img.Architecture, buildAdvice(img.Architecture))
		}
		return os.Executable()
	}
	b, err := readBinary(path)
	if err == nil && img.Architecture != cmp.Or(map[string]string{"x86_64": "amd64", "aarch64": "arm64"}[b.machine], b.machine) {
		err = fmt.Errorf("%s is built for %s, and the image for %s", path, b.machine, img.Architecture)
	}
	if err != nil {
		return "", usage.Errorf("%s: %w: %s", workerBinaryVar, err, buildAdvice(img.Architecture))
	}
	return path, nil
}
