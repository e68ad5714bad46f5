package pipe

import (
	"context"
	"os"
	"os/exec"
	"syscall"

	"github.com/org/magpie-action/internal/environ"
	"github.com/org/magpie-action/internal/transport"
	"github.com/org/magpie-action/internal/tree"
	"github.com/org/magpie-action/internal/worker"
	"github.com/org/magpie-action/internal/worker/proc"
	"github.com/org/magpie-action/internal/worker/workspace"
	"github.com/org/magpie-action/report"
)

// Local is the executor that runs the worker on this machine, below a supervisor. That
// keeps the driver's credentials out of the kernels' parent, and leaves a process to
// clean up whichever of the three is killed.
type Local struct {
	// Unprivileged runs the worker as the user nobody. It needs root.
	Unprivileged bool
	// Tenant, if set, replaces nobody with a user and a cache that no other
	// tenant has. It needs [HasSpareUsers].
	Tenant string
}

// Execute runs the task in a new worker.
func (l *Local) Execute(ctx context.Context, task *worker.Task, trees tree.Source, progress func(worker.Event)) (*report.Report, error) {
	return Process{
		Executor: "local",
		Command:  func(ctx context.Context) (*exec.Cmd, error) { return l.command(ctx, task) },
		CleanUp: func(pid int) {
			proc.KillSession(pid)
			_ = workspace.RestoreKept(false) // the next run tries again, and says why it cannot
		},
		Remedy: "magpie was replaced while it ran, so run it again",
	}.Execute(ctx, task, trees, progress)
}

func (l *Local) command(ctx context.Context, task *worker.Task) (*exec.Cmd, error) {
	cmd, err := transport.WorkerCommand(ctx, "keep")
	if err != nil {
		return nil, err
	}
	env := environ.Parse(os.Environ()).Clean(task.PassEnv)
	attr := &syscall.SysProcAttr{}
	if l.Unprivileged {
		if env, err = dropRoot(l.Tenant, env, attr); err != nil {
			return nil, err
		}
		cmd.Dir = "/"
	}
	cmd.Env = env.List()
	cmd.SysProcAttr = attr
	return cmd, nil
}
