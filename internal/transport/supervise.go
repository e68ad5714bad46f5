package transport

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"syscall"

	"github.com/org/magpie-action/internal/worker/proc"
)

// WorkerCommand returns this program, not yet started, with "worker" and then args.
func WorkerCommand(ctx context.Context, args ...string) (*exec.Cmd, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, fmt.Errorf("finding this program, to start it as the worker: %w", err)
	}
	cmd := exec.CommandContext(ctx, self, append([]string{"worker"}, args...)...)
	if runtime.GOOS == "linux" {
		// This is still the same program after an upgrade, and needs no right to
		// enter its folder.
		cmd.Path = "/proc/self/exe"
	}
	return cmd, nil
}

// Supervise runs the worker as a child of this process, which has called
// [BecomeWorker]. When either of the two is killed, for its memory say, the other
// inherits all that the kernels started, in whatever session, and ends it.
func Supervise(ctx context.Context, stdin *os.File, args ...string) error {
	cmd, err := WorkerCommand(ctx, args...)
	if err != nil {
		return err
	}
	if stdin != nil {
		cmd.Stdin = stdin
	}
	cmd.Stdout = os.Stdout
	cmd.Stderr = os.Stderr
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = StopGrace
	if err = cmd.Run(); cmd.ProcessState == nil {
		return err
	}
	proc.Sweep()
	if status := cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signal() == syscall.SIGKILL {
		_ = syscall.Kill(os.Getpid(), syscall.SIGKILL) // so that the driver can say how the worker ended
	}
	return err
}
