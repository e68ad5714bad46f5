package action

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/org/magpie-action/internal/forge"
	"github.com/org/magpie-action/internal/slash"
	"github.com/org/magpie-action/internal/usage"
	"github.com/org/magpie-action/report"
)

// maxNameSuffix is the room that a check's name leaves for the event's.
const maxNameSuffix = len(" (workflow_dispatch)")

// An event is the part of the payload that the step reads. The types of
// go-github v62 refuse some real payloads whole.
type event struct {
	Action      string      `json:"action"`
	PullRequest *forge.Pull `json:"pull_request"`
	MergeGroup  *struct {
		HeadSHA string `json:"head_sha"`
		HeadRef string `json:"head_ref"`
		BaseSHA string `json:"base_sha"`
	} `json:"merge_group"`
	Issue struct {
		Number      int       `json:"number"`
		PullRequest *struct{} `json:"pull_request"`
	} `json:"issue"`
	Comment struct {
		ID      int64                        `json:"id"`
		Body    string                       `json:"body"`
		Created time.Time                    `json:"created_at"`
		User    struct{ Login, Type string } `json:"user"`
	} `json:"comment"`

	// These come with a push.
	Ref        string `json:"ref"`
	Before     string `json:"before"`
	Forced     bool   `json:"forced"`
	Deleted    bool   `json:"deleted"`
	Repository struct {
		DefaultBranch string `json:"default_branch"`
	} `json:"repository"`
}

// A plan is what an event asks for.
type plan struct {
	subject forge.Subject
	// change names the line of work, so that a worker can reuse its builds.
	change string
	// target is the SHA or ref that holds the policy.
	target string
	// base, if set, is the SHA or ref that runs as base. Otherwise it is the
	// first parent of merge, or else the merge base of target and the subject.
	base string
	// merge may be a commit that merges the subject into the target.
	merge string

	// fork means a fork's code under an event whose token can write.
	fork, approved bool
	// queued is the pull request that a merge group adds.
	queued int

	// command is the comment's that asked for the run, if one did.
	command *slash.Command
	// history, if set, holds an acceptance that is not published yet, and
	// earlier is the report that it is about, where that was kept.
	history *forge.History
	earlier *report.Report
}

func readEvent(path string) (*event, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var e event
	return &e, json.Unmarshal(data, &e)
}

// plan returns nil when the event asks for nothing.
func (j *job) plan(ctx context.Context) (*plan, error) {
	e, err := readEvent(j.runner.EventPath)
	if err != nil {
		return nil, usage.Errorf("reading the event: %w", err)
	}
	switch name := j.runner.EventName; name {
	case "pull_request", "pull_request_target":
		return j.planPull(ctx, e)
	case "issue_comment":
		return j.planComment(ctx, e)
	case "merge_group":
		return j.planQueue(e)
	case "push", "schedule", "workflow_dispatch":
		return j.planBranch(e), nil
	default:
		return nil, usage.Errorf("the event is %s: run Magpie on pull_request, pull_request_target, issue_comment, merge_group, push, schedule or workflow_dispatch", name)
	}
}

func (j *job) pullPlan(pull *forge.Pull) *plan {
	return &plan{
		subject: forge.Subject{Name: j.in.checkName, SHA: pull.Head.SHA, Pull: pull.Number},
		change:  fmt.Sprintf("pull/%d", pull.Number),
		target:  "refs/heads/" + pull.Base.Ref,
		base:    j.in.base,
		fork:    pull.Fork(),
	}
}

func (j *job) planPull(ctx context.Context, e *event) (*plan, error) {
	switch {
	case e.PullRequest == nil || !isSHA(e.PullRequest.Head.SHA):
		return nil, usage.Errorf("the %s event names no pull request and commit", j.runner.EventName)
	case e.PullRequest.State == "closed":
		j.log.printf("The pull request is closed: nothing to do.")
		return nil, nil
	}
	p := j.pullPlan(e.PullRequest)
	switch {
	case j.runner.EventName == "pull_request":
		// GitHub has asked for approval itself, and gives a fork no secret.
		p.merge, p.fork = j.runner.SHA, false
	case p.fork:
		// Running the job again must not take back a maintainer's approval.
		history, err := j.github.History(ctx, p.subject)
		if err != nil {
			j.log.warnf("Taking the commit as not approved: %v", err)
		}
		p.approved = err == nil && history.Ran()
	}
	return p, nil
}

func (j *job) planQueue(e *event) (*plan, error) {
	group := e.MergeGroup
	if group == nil || !isSHA(group.HeadSHA) || !isSHA(group.BaseSHA) {
		return nil, usage.Errorf("the merge_group event names no commits")
	}
	return &plan{
		subject: forge.Subject{Name: j.in.checkName, SHA: group.HeadSHA},
		change:  "merge-queue",
		target:  group.BaseSHA,
		base:    cmp.Or(j.in.base, group.BaseSHA),
		queued:  forge.QueuedPull(group.HeadRef),
	}, nil
}

// planBranch plans for the events that have no pull request.
func (j *job) planBranch(e *event) *plan {
	if e.Deleted {
		j.log.printf("The push deleted a ref: nothing to do.")
		return nil
	}
	p := &plan{
		// Checks belong to commits. Under the gate's own name, a verdict on
		// one push would stand in for that on a whole pull request.
		subject: forge.Subject{Name: fmt.Sprintf("%s (%s)", j.in.checkName, j.runner.EventName), SHA: j.runner.SHA},
		change:  j.runner.Ref,
		target:  "HEAD", // the default branch
	}
	// A forced push to another branch is mostly a rebase, after which the
	// difference from the old tip is other people's work.
	follows := strings.Trim(e.Before, "0") != "" && (!e.Forced || e.Ref == "refs/heads/"+e.Repository.DefaultBranch)
	switch {
	case j.in.base != "":
		p.target, p.base = j.runner.SHA, j.in.base
	case follows:
		p.target, p.base = e.Before, e.Before
	}
	return p
}

func isSHA(s string) bool {
	return (len(s) == 40 || len(s) == 64) && strings.Trim(s, "0123456789abcdef") == ""
}
