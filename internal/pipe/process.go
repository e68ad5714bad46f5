package pipe

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/org/magpie-action/internal/transport"
	"github.com/org/magpie-action/internal/tree"
	"github.com/org/magpie-action/internal/worker"
	"github.com/org/magpie-action/report"
)

// A Process is a child process whose standard streams lead to a worker.
type Process struct {
	// Executor is the name that the report gives to this way of running.
	Executor string
	// Command returns the process, not yet started, to be stopped by the context.
	Command func(context.Context) (*exec.Cmd, error)
	// Preamble is written to its input before anything else.
	Preamble []byte
	// CleanUp removes what a process that ended badly may have left.
	CleanUp func(pid int)
	// Remedy tells the user what to do about a worker of another release.
	Remedy string
}

// Execute starts the process, has its worker run the task, and waits for it to end.
func (p Process) Execute(ctx context.Context, task *worker.Task, trees tree.Source, progress func(worker.Event)) (*report.Report, error) {
	stopCtx, stop := context.WithCancel(ctx)
	defer stop()
	cmd, err := p.Command(stopCtx)
	if err != nil {
		return nil, err
	}
	// In a session of its own the worker is out of Ctrl-C's reach, so that it
	// is stopped once, by the driver.
	cmd.SysProcAttr = cmp.Or(cmd.SysProcAttr, &syscall.SysProcAttr{})
	cmd.SysProcAttr.Setsid = true
	var stderr prefixBuffer
	cmd.Stderr = &stderr
	to, toErr := cmd.StdinPipe()
	from, fromErr := cmd.StdoutPipe()
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = transport.StopGrace + time.Second // a supervisor kills its worker first
	if err := errors.Join(toErr, fromErr, cmd.Start()); err != nil {
		return nil, fmt.Errorf("starting the worker: %w", err)
	}

	_, _ = to.Write(p.Preamble) // if the worker has gone, the next write fails too
	conn := newWorkerConn(from, to)
	var outcome transport.Outcome
	if err = conn.checkRelease(p.Remedy); err == nil {
		outcome, err = conn.run(ctx, task, trees, progress)
	}
	_ = to.Close()
	if errors.Is(err, ErrWorkerGone) {
		// A container engine closes its output before it has said why.
		defer time.AfterFunc(time.Second, stop).Stop()
	} else if err != nil {
		stop()
	}
	// The outcome, or the lack of one, says more than the exit status.
	if cmd.Wait() != nil {
		p.CleanUp(cmd.Process.Pid)
	}
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case errors.Is(err, ErrWorkerGone):
		return nil, fmt.Errorf("%w (%v) %s", err, cmd.ProcessState, strings.TrimSpace(string(stderr)))
	case err != nil:
		return nil, err
	}
	rep, err := outcome.Unpack()
	if err != nil {
		return nil, err
	}
	rep.Nodes[0].Executor = p.Executor
	return rep, nil
}

// A prefixBuffer keeps the first 16 KiB that are written to it.
type prefixBuffer []byte

func (b *prefixBuffer) Write(p []byte) (int, error) {
	const keep = 16 << 10
	*b = append(*b, p[:min(len(p), keep-len(*b))]...)
	return len(p), nil
}
