package container

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/org/magpie-action/internal/environ"
	"github.com/org/magpie-action/internal/transport"
	"github.com/org/magpie-action/internal/usage"
	"github.com/org/magpie-action/internal/worker"
)

const engineVar = "MAGPIE_CONTAINER_ENGINE"

// An engine is Docker or podman, reached through its command line.
type engine struct {
	path string
	env  []string
	// podman comes from what the engine says of itself, since podman is often
	// installed under the name docker.
	podman bool
	// rootless means that root in a container is the caller outside it.
	rootless bool
	// remapped means that root in a container is some other user outside it.
	remapped bool
	selinux  bool
}

// findEngine returns the engine that the user named, or else the first that answers.
func findEngine(ctx context.Context, host environ.Env) (*engine, error) {
	names := []string{"docker", "podman"}
	if name := host[engineVar]; name != "" {
		names = []string{name}
	}
	var failures []error
	for _, name := range names {
		path, err := exec.LookPath(name)
		if err != nil {
			continue
		}
		// A registry's credential helper may need anything but GitHub's token.
		e := &engine{path: path, env: host.Clean([]string{"*"}).List()}
		if err = e.probe(ctx); err == nil {
			return e, nil
		}
		failures = append(failures, fmt.Errorf("%s does not answer: %w", name, err))
	}
	if len(failures) == 0 {
		return nil, usage.Errorf("a container needs %s, which is not on PATH: install it, or give its path in %s", strings.Join(names, " or "), engineVar)
	}
	return nil, errors.Join(failures...)
}

// queryTimeout bounds a query of an engine, whose daemon may be stuck.
const queryTimeout = time.Minute

// probe asks the engine which one it is, and how it confines containers.
func (e *engine) probe(ctx context.Context) error {
	var info struct {
		ServerErrors, SecurityOptions []string // Docker's
		Host                          *struct {
			Security struct{ Rootless, SELinuxEnabled bool }
		}
	}
	if err := e.query(ctx, &info, "info", "--format={{json .}}"); err != nil {
		return err
	}
	if len(info.ServerErrors) > 0 {
		return errors.New(info.ServerErrors[0])
	}
	if e.podman = info.Host != nil; e.podman {
		e.rootless = info.Host.Security.Rootless
		e.selinux = info.Host.Security.SELinuxEnabled
		return nil
	}
	has := func(option string) bool { return slices.Contains(info.SecurityOptions, "name="+option) }
	e.rootless = has("rootless")
	e.remapped = has("userns")
	e.selinux = has("selinux")
	return nil
}

func (e *engine) name() string { return filepath.Base(e.path) }

func (e *engine) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, e.path, args...)
	cmd.Env = e.env
	cmd.WaitDelay = time.Second
	return cmd
}

// output runs the engine. Its error is the last line that the engine wrote.
func (e *engine) output(ctx context.Context, args ...string) ([]byte, error) {
	out, err := e.command(ctx, args...).Output()
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		if text := strings.TrimSpace(string(exit.Stderr)); text != "" {
			err = errors.New(text[strings.LastIndexByte(text, '\n')+1:])
		}
	}
	return out, err
}

// query runs the engine, and decodes the JSON that it prints into answer.
func (e *engine) query(ctx context.Context, answer any, args ...string) error {
	ctx, cancel := context.WithTimeoutCause(ctx, queryTimeout, fmt.Errorf("it was silent for %v", queryTimeout))
	defer cancel()
	out, err := e.output(ctx, args...)
	if err != nil {
		return err
	}
	return json.Unmarshal(out, answer)
}

// An image holds the fields that matter of the engine's record of an image.
type image struct{ ID, Architecture string }

// image inspects the named image, which it pulls unless the engine has it.
func (e *engine) image(ctx context.Context, name string, progress func(worker.Event)) (image, error) {
	var found [1]image
	inspect := func() error { return e.query(ctx, &found, "image", "inspect", name) }
	if inspect() != nil {
		progress(worker.Event{Stage: worker.StagePull, Text: name})
		if _, err := e.output(ctx, "pull", "--quiet", name); err != nil {
			return image{}, fmt.Errorf("%s does not have the image %s, and could not pull it: %w", e.name(), name, err)
		}
		if err := inspect(); err != nil {
			return image{}, fmt.Errorf("inspecting the image %s: %w", name, err)
		}
	}
	return found[0], nil
}

// user returns the ids that, in a container, stand for the caller.
func (e *engine) user() (uid, gid int) {
	if e.rootless {
		return 0, 0
	}
	return os.Getuid(), os.Getgid()
}

// flags returns the flags of run that hide the differences between engines, and
// make the caller the owner of what is written to a mount.
func (e *engine) flags() []string {
	uid, gid := e.user()
	flags := []string{fmt.Sprintf("--user=%d:%d", uid, gid)}
	if e.remapped {
		flags = append(flags, "--userns=host")
	}
	if e.selinux {
		// The other way to let mounts be read would relabel the user's files.
		flags = append(flags, "--security-opt=label=disable")
	}
	if e.podman {
		// By default podman would copy in the proxy's password, and allow only 2,048 threads.
		flags = append(flags, "--http-proxy=false", "--pids-limit=-1")
	}
	return flags
}

// remove ends a container that may have outlived its client.
func (e *engine) remove(ctx context.Context, id string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), transport.StopGrace)
	defer cancel()
	args := []string{"rm", "--force", "--volumes", id}
	if e.podman {
		args = append(args, "--time=0")
	}
	_, _ = e.output(ctx, args...) // most often it has gone already
}
