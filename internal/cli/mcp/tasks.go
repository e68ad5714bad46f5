package mcp

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/org/magpie-action/internal/cli/detach"
	"github.com/org/magpie-action/report"
)

// clusterArgs are how AMD's Magpie finds a task. Ours keep their own records.
type clusterArgs struct {
	Address string `json:"ray_cluster_address,omitempty" jsonschema:"not needed: a task knows its cluster"`
	Storage string `json:"ray_shared_storage_path,omitempty" jsonschema:"not needed"`
}

type taskArgs struct {
	ID string `json:"task_id" jsonschema:"as a detached call returned it"`
	clusterArgs
}

type waitArgs struct {
	taskArgs
	Wait float64 `json:"wait_seconds,omitempty" jsonschema:"wait up to this long for a running task to end"`
}

func addTaskTools(s *mcp.Server) {
	readOnly := &mcp.ToolAnnotations{ReadOnlyHint: true}
	addTool(s, &mcp.Tool{
		Name: "ray_task_status", Annotations: readOnly,
		Description: "Say how far a detached run has got, on Ray or not: RUNNING, SUCCEEDED (it has a verdict, which may be a regression) or FAILED.",
	}, waitArgs{}, taskStatus)
	addTool(s, &mcp.Tool{
		Name: "ray_task_result", Annotations: readOnly,
		Description: "Return what a detached run's tool would have returned, once it has ended.",
	}, waitArgs{}, taskResult)
	addTool(s, &mcp.Tool{
		Name:        "ray_task_cancel",
		Description: "Stop a detached run and its Ray jobs, and wait until they have ended.",
	}, taskArgs{}, cancelTask)
	addTool(s, &mcp.Tool{
		Name: "ray_task_list", Annotations: readOnly,
		Description: "List this user's detached runs: the running ones, then the rest, newest first.",
	}, clusterArgs{}, listTasks)
}

func statusOf(t *detach.Task) object {
	status := "FAILED"
	if t.State == detach.Running {
		status = "RUNNING"
	} else if t.State == detach.Finished && t.Verdict != report.Failed && t.Verdict != report.Error {
		status = "SUCCEEDED"
	}
	o := object{"task_id": t.ID, "status": status, "state": t.State, "mode": t.Mode, "summary": withoutConfig(t.Summary), "started": t.Started}
	if t.Verdict != "" {
		o["verdict"] = t.Verdict
	}
	return o
}

const (
	whyNoCluster = "tasks are found by their records on this machine, whatever their cluster"
	maxWait      = 24 * time.Hour
)

// open returns the task once it has ended or the wait is over. Beside an error
// is the result that goes with it.
func (args waitArgs) open(ctx context.Context, c *call) (*detach.Task, object, error) {
	c.unused(whyNoCluster, "ray_")
	if args.Wait < 0 || args.Wait > maxWait.Seconds() {
		return nil, nil, fmt.Errorf("wait_seconds is %v: use 0 to %.0f", args.Wait, maxWait.Seconds())
	}
	t, err := detach.Open(args.ID)
	if err != nil {
		return nil, object{"task_id": args.ID, "status": "UNKNOWN"}, err
	}
	ctx, cancel := context.WithTimeout(ctx, time.Duration(args.Wait*float64(time.Second)))
	defer cancel()
	if err := t.Follow(ctx, func(summary string) { c.progress(ctx, summary) }); err != nil && !errors.Is(err, context.DeadlineExceeded) {
		return nil, nil, err
	}
	return t, nil, nil
}

func taskStatus(ctx context.Context, c *call, args waitArgs) (object, error) {
	t, result, err := args.open(ctx, c)
	if err != nil {
		return result, err
	}
	result = statusOf(t)
	result["log_file"] = t.LogPath()
	return result, nil
}

func taskResult(ctx context.Context, c *call, args waitArgs) (object, error) {
	t, result, err := args.open(ctx, c)
	if err != nil {
		return result, err
	}
	if t.State == detach.Running {
		return statusOf(t), fmt.Errorf("task %s is still running: ask again, with wait_seconds", t.ID)
	}
	rep, err := t.Report()
	if err != nil {
		return statusOf(t), err
	}
	result, err = resultOf(rep)
	result["_task_id"], result["task_id"], result["status"], result["report_file"] = t.ID, t.ID, statusOf(t)["status"], t.ReportPath()
	return result, err
}

func cancelTask(ctx context.Context, c *call, args taskArgs) (object, error) {
	t, result, err := waitArgs{taskArgs: args}.open(ctx, c)
	if err != nil {
		return result, err
	}
	wasRunning := t.State == detach.Running
	err = t.Cancel(ctx)
	result = statusOf(t)
	result["cancelled"], result["message"] = wasRunning && t.State == detach.Cancelled, fmt.Sprintf("task %s is %s", t.ID, t.State)
	return result, err
}

func listTasks(_ context.Context, c *call, _ clusterArgs) (object, error) {
	c.unused(whyNoCluster, "ray_")
	tasks, err := detach.List()
	running, ended := []object{}, []object{}
	for _, t := range slices.Backward(tasks) {
		if t.State == detach.Running {
			running = append(running, statusOf(t))
		} else {
			ended = append(ended, statusOf(t))
		}
	}
	if err != nil && len(tasks) > 0 { // one damaged record must not hide the rest
		c.warnings, err = append(c.warnings, err.Error()), nil
	}
	return object{"total": len(tasks), "tasks": append(running, ended...)}, err
}
