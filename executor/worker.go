package executor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/org/magpie-action/internal/tree"
	"github.com/org/magpie-action/internal/usage"
	"github.com/org/magpie-action/internal/worker"
	"github.com/org/magpie-action/internal/worker/proc"
	"github.com/org/magpie-action/modes"
	"github.com/org/magpie-action/report"
)

// Work is the worker. Executors start their own program with "worker" and then
// args, and that program must call Work and exit with its result. Work takes
// over the process: it kills every child that it did not start.
func Work(ctx context.Context, args []string) int {
	if err := work(ctx, args); err != nil {
		fmt.Fprintf(os.Stderr, "magpie worker: %+q\n", err.Error()) // Ray's log must stay ASCII
		return 1
	}
	return 0
}

func work(ctx context.Context, args []string) error {
	// With SIGPIPE caught, a worker whose driver has gone lives to clean up.
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM, syscall.SIGPIPE)
	defer stop()
	go whenOrphaned(ctx, os.Getppid(), stop)
	if err := proc.Adopt(); err != nil {
		return fmt.Errorf("becoming a subreaper: %w", err)
	}
	switch {
	case len(args) == 1 && args[0] == "pipe":
		return workPipe(ctx, os.Stdin, os.Stdout)
	case len(args) == 1 && args[0] == "container":
		return workContainer(ctx, os.Stdin, os.Stdout)
	case len(args) > 0 && args[0] == "ray":
		return workRay(ctx, args[1:])
	}
	return errors.New("this command is started by an executor, not by hand")
}

// whenOrphaned calls f once parent has died.
func whenOrphaned(ctx context.Context, parent int, f func()) {
	ticker := time.NewTicker(500 * time.Millisecond)
	defer ticker.Stop()
	for os.Getppid() == parent {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
	}
	f()
}

// An outcome is the end of a task, in a form that can travel.
type outcome struct {
	Report *report.Report `json:",omitempty"`
	Error  string         `json:",omitempty"`
	Usage  bool           `json:",omitempty"` // Error is a usage error
}

// serve runs a task on this machine. Nothing that it started outlives it.
func serve(ctx context.Context, task *worker.Task, trees tree.Source, emit func(worker.Event)) outcome {
	rep, err := modes.Run(ctx, task, trees, emit)
	switch {
	case err == nil:
		return outcome{Report: rep}
	case ctx.Err() != nil:
		return outcome{Error: fmt.Sprintf("the worker was stopped before it finished: %v", context.Cause(ctx))}
	}
	return outcome{Error: err.Error(), Usage: usage.Is(err)}
}

func (o outcome) unpack() (*report.Report, error) {
	switch {
	case o.Usage:
		return nil, usage.Errorf("%s", o.Error)
	case o.Error != "":
		return nil, errors.New(o.Error)
	case o.Report == nil || len(o.Report.Nodes) == 0:
		return nil, errors.New("the worker ended without a report")
	}
	return o.Report, nil
}
