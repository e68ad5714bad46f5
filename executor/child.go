package executor

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/org/magpie-action/internal/tree"
	"github.com/org/magpie-action/internal/worker"
	"github.com/org/magpie-action/report"
)

// A child is a process whose standard streams lead to a worker.
type child struct {
	kind    string // the executor's name in the report
	command func(context.Context) (*exec.Cmd, error)
	// greeting is sent ahead of the task.
	greeting []byte
	// mop removes what a child that ended badly may have left.
	mop func(pid int)
}

// stopGrace is how long a stopped worker has to clean up. A cancelled Actions
// job allows 7.5 s for everything.
const stopGrace = 3 * time.Second

func (c child) run(ctx context.Context, task *worker.Task, trees tree.Source, progress func(worker.Event)) (*report.Report, error) {
	stopCtx, stop := context.WithCancel(ctx)
	defer stop()
	cmd, err := c.command(stopCtx)
	if err != nil {
		return nil, err
	}
	// In a session of its own the worker is out of Ctrl-C's reach, so that it
	// is stopped once, by the driver.
	cmd.SysProcAttr = cmp.Or(cmd.SysProcAttr, &syscall.SysProcAttr{})
	cmd.SysProcAttr.Setsid = true
	var stderr head
	cmd.Stderr = &stderr
	to, toErr := cmd.StdinPipe()
	from, fromErr := cmd.StdoutPipe()
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = stopGrace
	if err := errors.Join(toErr, fromErr, cmd.Start()); err != nil {
		return nil, fmt.Errorf("starting the worker: %w", err)
	}

	_, _ = io.Copy(to, bytes.NewReader(c.greeting)) // drive notices a worker that has gone
	o, err := drive(ctx, from, to, task, trees, progress)
	_ = to.Close()
	if errors.Is(err, errWorkerGone) {
		// An engine's client closes its output before it has said why.
		defer time.AfterFunc(time.Second, stop).Stop()
	} else if err != nil {
		stop()
	}
	// The outcome, or the lack of one, says more than the status.
	if cmd.Wait() != nil {
		c.mop(cmd.Process.Pid)
	}
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case errors.Is(err, errWorkerGone):
		return nil, fmt.Errorf("%w (%v) %s", err, cmd.ProcessState, strings.TrimSpace(string(stderr)))
	case err != nil:
		return nil, err
	}
	rep, err := o.unpack()
	if err != nil {
		return nil, err
	}
	rep.Nodes[0].Executor = c.kind
	return rep, nil
}

// A head keeps the start of what is written to it.
type head []byte

func (h *head) Write(p []byte) (int, error) {
	const keep = 16 << 10
	*h = append(*h, p[:min(len(p), keep-len(*h))]...)
	return len(p), nil
}
