package executor

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"time"

	"github.com/org/magpie-action/internal/ray"
	"github.com/org/magpie-action/internal/ray/frame"
	"github.com/org/magpie-action/internal/sleep"
	"github.com/org/magpie-action/internal/usage"
	"github.com/org/magpie-action/internal/worker"
	"github.com/org/magpie-action/report"
)

// A rayJob is a handle on a submitted job.
type rayJob struct {
	client   *ray.Client
	id       string
	progress func(worker.Event)

	ended bool // as last seen
}

const (
	// tailLines is how much of the log one poll asks for, which is many
	// seconds' worth of events.
	tailLines = 200
	// maxLog bounds one reading of a log that something has flooded.
	maxLog = 1 << 30
	// logPatience is how long the log of a job that has ended may be out of reach.
	logPatience = 30 * time.Second
	// A cancelled Actions job has 7 s, of which a submission that is under way
	// gets submitTime and the stop gets stopTime.
	submitTime, stopTime = 2 * time.Second, 4 * time.Second
)

// pollInterval is brisk at first, so that polling adds about 3% to any wait.
func pollInterval(since time.Time) time.Duration {
	return min(max(time.Since(since)/30, 30*time.Millisecond), time.Second)
}

func (j *rayJob) status(ctx context.Context) (*ray.Job, error) {
	record, err := j.client.Job(ctx, j.id)
	j.ended = err == nil && record.Ended()
	return record, err
}

// result follows the job to its end, passing its events on from the first.
func (j *rayJob) result(ctx context.Context) (*report.Report, error) {
	frames := frame.NewReader(j.id, func(data json.RawMessage) {
		var event worker.Event
		if json.Unmarshal(data, &event) == nil {
			j.progress(event)
		}
	})
	record, err := j.follow(ctx, frames)
	if err != nil {
		return nil, err
	}
	// A stop signals the kernels too, so whatever came of them means nothing.
	if !frames.Done() || record.Status == ray.Stopped {
		return nil, failure(record, frames.Started())
	}
	var res rayResult
	if err := frames.Result(&res); err != nil {
		return nil, fmt.Errorf("reading the result of Ray job %s: %w", j.id, err)
	}
	if res.Damaged != "" {
		return nil, &rayFault{cause: "the node has a damaged copy of what was sent: " + res.Damaged, damaged: true}
	}
	rep, err := res.Outcome.unpack()
	if err != nil {
		return nil, err
	}
	node := &rep.Nodes[0]
	node.Executor, node.RayNode, node.RayJob = "ray", record.NodeID, j.id
	return rep, nil
}

// follow reads the log until the job has ended. The log is read as it grows,
// because an autoscaler may remove the node soon after.
func (j *rayJob) follow(ctx context.Context, frames *frame.Reader) (*ray.Job, error) {
	var lastWord time.Time // when the job ended, or its result arrived
	for began := time.Now(); ; {
		record, err := j.status(ctx)
		if err != nil {
			return nil, err
		}
		if record.NodeID != "" && !frames.Done() {
			err = j.read(ctx, record, frames)
		}
		if lastWord.IsZero() && (j.ended || frames.Done()) {
			began, lastWord = time.Now(), time.Now()
		}
		overdue := !lastWord.IsZero() && time.Since(lastWord) > logPatience
		switch {
		case record.Status == ray.Succeeded && err != nil && overdue:
			return nil, &rayFault{cause: fmt.Sprintf("the result of Ray job %s could not be fetched from its node: %v", j.id, err)}
		case record.Status == ray.Succeeded && err != nil:
		case j.ended || overdue:
			return record, nil
		}
		if err := sleep.For(ctx, pollInterval(began)); err != nil {
			return nil, err
		}
	}
}

func (j *rayJob) read(ctx context.Context, record *ray.Job, frames *frame.Reader) error {
	scan := func(log io.Reader) error { return frames.Scan(io.LimitReader(log, maxLog)) }
	if frames.Started() && !record.Ended() {
		if err := j.client.Log(ctx, record, tailLines, scan); !errors.Is(err, frame.ErrGap) {
			return err
		}
	}
	return j.client.Log(ctx, record, -1, scan)
}

// failure explains a job that ended with no result.
func failure(record *ray.Job, workerStarted bool) error {
	job, reason := "Ray job "+record.ID, ray.Reason(record.Message)
	switch {
	case record.Status == ray.Stopped:
		return fmt.Errorf("%s was stopped by somebody else before it had a result", job)
	case record.Status == ray.Succeeded:
		return &rayFault{cause: job + " ended, and its log holds no result"}
	case record.NeverPlaced():
		return fmt.Errorf("%w: %s", errNeverPlaced, job)
	case record.SetupFailed():
		return setupFailure(record.Message)
	case record.ExitCode == nil && record.ErrorType == "JOB_SUPERVISOR_ACTOR_START_FAILURE":
		return fmt.Errorf("%s could not start: %s", job, reason)
	case record.ExitCode == nil:
		return &rayFault{cause: fmt.Sprintf("%s lost its node or its supervisor: %s", job, reason)}
	}
	switch status := *record.ExitCode; {
	case workerStarted || status < 0 || status > 128:
		return &rayFault{cause: fmt.Sprintf("the worker of %s was killed or crashed (exit status %d)", job, status)}
	case status == exitDamaged:
		return &rayFault{cause: "the node has a damaged copy of the worker's binary", damaged: true}
	case status == exitWrongPlatform:
		return wrongPlatform(record.Message)
	case status == exitNotInstalled:
		return usage.Errorf("install_magpie is false, and the node has no magpie on its PATH or at magpie_install_path: leave both keys out, and the program is sent with the job")
	default:
		return fmt.Errorf("the worker of %s did not start (exit status %d): %s; the node needs a static build of this release of magpie", job, status, lastOutput(record.Message))
	}
}

func setupFailure(message string) error {
	reason := ray.Reason(message)
	switch {
	case strings.Contains(message, "prematurely been deleted"):
		return &rayFault{cause: "a package expired before the job started"}
	case strings.Contains(message, "pip.py"), strings.Contains(message, "virtualenv"):
		return fmt.Errorf("the node could not install ray_config's pip_packages: %s", reason)
	}
	return &rayFault{cause: "the node could not unpack what was sent: " + reason, damaged: true}
}

func wrongPlatform(message string) error {
	system, machine := "another system", ""
	if m := regexp.MustCompile(`(?m)^` + platformPrefix + `(\S+) (\S+)`).FindStringSubmatch(message); m != nil {
		system, machine = m[1]+" "+m[2], m[2]
	}
	arch := strings.NewReplacer("x86_64", "amd64", "aarch64", "arm64").Replace(machine)
	return usage.Errorf("the node runs %s, and the worker's binary is not built for that: %s", system, buildAdvice(arch))
}

// lastOutput returns the last line of a job's own, from the end of its log.
func lastOutput(message string) string {
	return ray.Reason(regexp.MustCompile(`(?m)^Running entrypoint for job .*$`).ReplaceAllString(message, ""))
}

// cancel stops the job unless it has ended, and waits a little for that. It
// works although ctx is done, and reports whether the job is known to be stopped.
func (j *rayJob) cancel(ctx context.Context) bool {
	if j.ended {
		return true
	}
	err := j.stop(context.WithoutCancel(ctx))
	if err != nil {
		j.progress(worker.Event{Stage: worker.StageStop, Text: err.Error()})
	}
	return err == nil
}

// stop returns an error if the job may still be running.
func (j *rayJob) stop(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, stopTime)
	defer cancel()
	if err := j.client.Stop(ctx, j.id); err != nil && !errors.Is(err, ray.ErrLost) {
		return fmt.Errorf("%w; it ends by itself, or by ray job stop %s", err, j.id)
	}
	for began := time.Now(); ; {
		record, err := j.status(ctx)
		switch {
		case j.ended || errors.Is(err, ray.ErrLost):
			return nil
		case err == nil && record.Status == ray.Pending && time.Since(began) > stopGrace/2:
			j.progress(worker.Event{Stage: worker.StageStop, Text: "Ray keeps job " + j.id + " in its queue, and will stop it as it starts"})
			return nil
		case err != nil || sleep.For(ctx, 50*time.Millisecond) != nil:
			return fmt.Errorf("job %s has been told to stop, and has not ended yet", j.id)
		}
	}
}
