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

// clusterArgs are what AMD's Magpie needs to find a task. They are accepted and
// ignored, since package detach keeps each task's record on this machine.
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
	}, waitArgs{}, showTask)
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

// A taskHeader starts every result about a task.
type taskHeader struct {
	ID string `json:"task_id"`
	// Status is in AMD's words: RUNNING, SUCCEEDED, FAILED or UNKNOWN.
	Status string `json:"status"`
}

// A taskStatus says how far a task has got.
type taskStatus struct {
	taskHeader
	State   detach.State   `json:"state"`
	Mode    string         `json:"mode"`
	Summary string         `json:"summary"`
	Started time.Time      `json:"started"`
	Verdict report.Verdict `json:"verdict,omitempty"`
	Log     string         `json:"log_file,omitempty"`
}

// A finishedTask goes beside the result of the task's run.
type finishedTask struct {
	taskHeader
	AMDID  string `json:"_task_id"` // the id again, where AMD's Magpie has it
	Report string `json:"report_file"`
}

type cancellation struct {
	Cancelled bool   `json:"cancelled"` // by this call
	Message   string `json:"message"`
}

type taskList struct {
	Total int          `json:"total"`
	Tasks []taskStatus `json:"tasks"`
}

func statusOf(t *detach.Task) taskStatus {
	status := "FAILED"
	if t.State == detach.Running {
		status = "RUNNING"
	} else if t.State == detach.Finished && t.Verdict != report.Failed && t.Verdict != report.Error {
		status = "SUCCEEDED"
	}
	return taskStatus{
		taskHeader: taskHeader{t.ID, status},
		State:      t.State, Mode: t.Mode, Summary: withoutConfigName(t.Summary), Started: t.Started, Verdict: t.Verdict,
	}
}

const (
	whyNoCluster = "tasks are found by their records on this machine, whatever their cluster"
	maxWait      = 24 * time.Hour
)

// open returns the task once it has ended or the wait is over. With an error it
// returns the result that the tool should give.
func (args waitArgs) open(ctx context.Context, c *call) (*detach.Task, result, error) {
	c.warnIgnored(whyNoCluster, "ray_")
	if args.Wait < 0 || args.Wait > maxWait.Seconds() {
		return nil, nil, fmt.Errorf("wait_seconds is %v: use 0 to %.0f", args.Wait, maxWait.Seconds())
	}
	t, err := detach.Open(args.ID)
	if err != nil {
		return nil, result{taskHeader{args.ID, "UNKNOWN"}}, err
	}
	ctx, cancel := context.WithTimeout(ctx, time.Duration(args.Wait*float64(time.Second)))
	defer cancel()
	if err := t.Follow(ctx, func(summary string) { c.progress(ctx, summary) }); err != nil && !errors.Is(err, context.DeadlineExceeded) {
		return nil, nil, err
	}
	return t, nil, nil
}

func showTask(ctx context.Context, c *call, args waitArgs) (result, error) {
	t, res, err := args.open(ctx, c)
	if err != nil {
		return res, err
	}
	status := statusOf(t)
	status.Log = t.LogPath()
	return result{status}, nil
}

func taskResult(ctx context.Context, c *call, args waitArgs) (result, error) {
	t, res, err := args.open(ctx, c)
	if err != nil {
		return res, err
	}
	if t.State == detach.Running {
		return result{statusOf(t)}, fmt.Errorf("task %s is still running: ask again, with wait_seconds", t.ID)
	}
	rep, err := t.Report()
	if err != nil {
		return result{statusOf(t)}, err
	}
	res, err = c.resultOf(rep)
	return append(res, finishedTask{statusOf(t).taskHeader, t.ID, t.ReportPath()}), err
}

func cancelTask(ctx context.Context, c *call, args taskArgs) (result, error) {
	t, res, err := waitArgs{taskArgs: args}.open(ctx, c)
	if err != nil {
		return res, err
	}
	wasRunning := t.State == detach.Running
	err = t.Cancel(ctx)
	cancelled := wasRunning && t.State == detach.Cancelled
	return result{statusOf(t), cancellation{cancelled, fmt.Sprintf("task %s is %s", t.ID, t.State)}}, err
}

func listTasks(_ context.Context, c *call, _ clusterArgs) (result, error) {
	c.warnIgnored(whyNoCluster, "ray_")
	tasks, err := detach.List()
	running, ended := []taskStatus{}, []taskStatus{}
	for _, t := range slices.Backward(tasks) {
		if t.State == detach.Running {
			running = append(running, statusOf(t))
		} else {
			ended = append(ended, statusOf(t))
		}
	}
	if err != nil && len(tasks) > 0 { // one damaged record must not hide the rest
		c.warn(err.Error())
		err = nil
	}
	return result{taskList{len(tasks), append(running, ended...)}}, err
}
