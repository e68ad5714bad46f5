package job

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"syscall"

	"github.com/org/magpie-action/internal/ray"
	"github.com/org/magpie-action/internal/transport"
)

// supervise runs the worker under [transport.Supervise]. shellPID is the entrypoint's,
// which is this process's parent unless it has been killed.
func supervise(ctx context.Context, job, shellPID string) error {
	if strconv.Itoa(os.Getppid()) != shellPID {
		return errors.New("the job was stopped as it started")
	}
	// When a node fails, Ray kills the job's process group.
	if _, err := syscall.Setsid(); err != nil {
		return fmt.Errorf("leaving the job's process group: %w", err)
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	// In a job of the shim's, the end of the input means that the shim has gone.
	if os.Getenv(ray.LifelineVar) != "" {
		os.Unsetenv(ray.LifelineVar)
		go func() {
			_, _ = io.Copy(io.Discard, os.Stdin)
			stop()
		}()
	}
	return transport.Supervise(ctx, nil, "ray", "run", job)
}
