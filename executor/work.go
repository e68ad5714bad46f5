package executor

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/org/magpie-action/internal/container"
	"github.com/org/magpie-action/internal/pipe"
	"github.com/org/magpie-action/internal/ray/job"
	"github.com/org/magpie-action/internal/transport"
)

// Work is the worker. Executors start their own program with "worker" and then
// args, and that program must call Work and exit with its result. Work takes
// over the process: it adopts and kills the orphans of the commands that it runs.
func Work(ctx context.Context, args []string) int {
	if err := work(ctx, args); err != nil {
		fmt.Fprintf(os.Stderr, "magpie worker: %+q\n", err.Error()) // Ray's log must stay ASCII
		return 1
	}
	return 0
}

func work(ctx context.Context, args []string) error {
	ctx, stop, err := transport.BecomeWorker(ctx)
	if err != nil {
		return err
	}
	defer stop()
	switch {
	case len(args) == 1 && args[0] == "keep":
		return transport.Supervise(ctx, os.Stdin, "pipe")
	case len(args) == 1 && args[0] == "pipe":
		return pipe.Work(ctx, os.Stdin, os.Stdout)
	case len(args) == 1 && args[0] == "container":
		return container.Work(ctx, os.Stdin, os.Stdout)
	case len(args) > 0 && args[0] == "ray":
		return job.Work(ctx, args[1:])
	}
	return errors.New("this command is started by an executor, not by hand")
}
