// Package executor carries a task and its trees to a worker, and the worker's
// events and report back.
//
// The driver makes an [Executor] with [New]. The worker is another copy of the
// same program, which calls [Work] and so runs package modes. An executor knows
// nothing of what a task means.
package executor

import (
	"context"

	"github.com/org/magpie-action/internal/tree"
	"github.com/org/magpie-action/modes"
	"github.com/org/magpie-action/report"
)

// An Executor runs tasks somewhere.
type Executor interface {
	// Execute runs the task to its end, calling progress from one goroutine
	// at a time. When ctx is done it stops the worker before it returns. The
	// report holds what the worker found, and is not yet decided.
	Execute(ctx context.Context, task *modes.Task, trees tree.Source, progress func(modes.Event)) (*report.Report, error)
}
