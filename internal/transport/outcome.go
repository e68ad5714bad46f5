package transport

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/org/magpie-action/internal/environ"
	"github.com/org/magpie-action/internal/secret"
	"github.com/org/magpie-action/internal/tree"
	"github.com/org/magpie-action/internal/usage"
	"github.com/org/magpie-action/internal/worker"
	"github.com/org/magpie-action/modes"
	"github.com/org/magpie-action/report"
)

// An Outcome is a task's report or its error, in a form that travels as JSON.
type Outcome struct {
	Report *report.Report `json:",omitempty"`
	Error  string         `json:",omitempty"`
	Usage  bool           `json:",omitempty"` // Error is a usage error
}

// Run runs a task on this machine. Nothing that the task started outlives it, and no
// secret that this process or the task holds is in its events, files or outcome.
func Run(ctx context.Context, task *worker.Task, trees tree.Source, emit func(worker.Event)) Outcome {
	own := environ.Parse(os.Environ())
	sent := environ.Env(task.Variables.Values)
	env := own.With(sent)
	secrets := new(secret.Set)
	secrets.Add(slices.Concat(own.Secrets(task.PassEnv), sent.Secrets(task.PassEnv), own.Isolate(nil).StoredSecrets(), task.ConfigSecrets(env))...)

	outcome := run(secret.NewContext(ctx, secrets), task, trees, func(e worker.Event) {
		e.Text = secrets.Mask(e.Text)
		emit(e)
	})
	outcome.Error = secrets.Mask(outcome.Error)
	task.MaskReport(outcome.Report, secrets)
	return outcome
}

func run(ctx context.Context, task *worker.Task, trees tree.Source, emit func(worker.Event)) Outcome {
	rep, err := modes.Run(ctx, task, trees, emit)
	switch {
	case err == nil:
		return Outcome{Report: rep}
	case ctx.Err() != nil:
		return Outcome{Error: fmt.Sprintf("the worker was stopped before it finished: %v", context.Cause(ctx))}
	}
	return Failure(err)
}

// Failure returns the outcome of a task that ended with err.
func Failure(err error) Outcome {
	return Outcome{Error: err.Error(), Usage: usage.Is(err)}
}

// Unpack returns the error, or else the report, which has at least one node.
func (o Outcome) Unpack() (*report.Report, error) {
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
