package executor

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/org/magpie-action/internal/config"
	"github.com/org/magpie-action/internal/ray"
	"github.com/org/magpie-action/internal/tree"
	"github.com/org/magpie-action/internal/worker"
	"github.com/org/magpie-action/report"
)

const (
	// maxAttempts bounds how often a task is started. Each attempt runs both
	// sides from the beginning on one node, so no two are ever mixed.
	maxAttempts = 3
	// defaultStartTimeout allows for a queue of other pull requests.
	defaultStartTimeout = time.Hour
	// rayPatience is how long the cluster may be out of reach. Nodes that have
	// lost their head give up after a minute themselves.
	rayPatience = 90 * time.Second
)

// onRay runs each task as a job on a Ray cluster.
type onRay struct {
	cfg      config.Ray
	endpoint ray.Endpoint
}

var _ Executor = (*onRay)(nil)

func newRay(opts Options) (Executor, error) {
	endpoint, err := ray.Resolve(opts.Ray.ClusterAddress, opts.RayToken, opts.TrustedAddress)
	if err != nil {
		return nil, err
	}
	return &onRay{cfg: *opts.Ray, endpoint: endpoint}, nil
}

func (e *onRay) startTimeout() time.Duration { return cmp.Or(e.cfg.StartTimeout, defaultStartTimeout) }

// dial connects to the cluster. Only one that is expected to come up slowly is
// waited for.
func (e *onRay) dial(ctx context.Context, progress func(worker.Event)) (*ray.Client, error) {
	opts := ray.Options{Patience: min(rayPatience, e.startTimeout())}
	if e.cfg.WaitForNodes > 0 {
		opts.Wait = e.startTimeout()
	}
	opts.Retrying = func(err error) {
		progress(worker.Event{Stage: worker.StageConnect, Text: "trying again: " + err.Error(), Transient: true})
	}
	return ray.Dial(ctx, e.endpoint, opts)
}

// A rayTask is one task on its way through a cluster, over all its attempts.
type rayTask struct {
	*onRay
	id       string
	task     *worker.Task
	trees    tree.Source
	progress func(worker.Event)

	demand   ray.Demand
	nodeGPUs int           // the most on a node that could run the task
	binary   *workerBinary // nil when the node has its own
	warnings []string

	jobs    int       // submitted so far
	pinned  bool      // the latest job asks for the preferred node
	salt    int       // of its packages' names
	startBy time.Time // when the wait for a node ends
}

// prepare checks everything that can be checked without the cluster.
func (e *onRay) prepare(task *worker.Task, trees tree.Source, progress func(worker.Event)) (*rayTask, error) {
	t := &rayTask{onRay: e, task: task, trees: trees, progress: progress, startBy: time.Now().Add(e.startTimeout())}
	t.id = "magpie-" + time.Now().UTC().Format("20060102-150405-") + strings.ToLower(rand.Text()[:8])
	var err error
	if t.demand, err = demandOf(task, e.cfg.Placement); err != nil {
		return nil, err
	}
	t.checkConfig()
	t.binary, err = t.chooseBinary()
	return t, err
}

func (t *rayTask) warnf(format string, args ...any) {
	t.warnings = append(t.warnings, fmt.Sprintf(format, args...))
}

func (e *onRay) Execute(ctx context.Context, task *worker.Task, trees tree.Source, progress func(worker.Event)) (*report.Report, error) {
	t, err := e.prepare(task, trees, progress)
	if err != nil {
		return nil, err
	}
	for attempt := 1; ; {
		rep, err := t.attempt(ctx)
		fault, retriable := errors.AsType[*rayFault](err)
		switch {
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case err == nil:
			rep.Warnings = append(rep.Warnings, t.warnings...)
			return rep, nil
		case errors.Is(err, errNeverPlaced) && time.Now().Before(t.startBy):
			continue // Ray's limit on waiting is not ours
		case !retriable && !errors.Is(err, ray.ErrLost):
			return nil, err
		case attempt == maxAttempts:
			return nil, fmt.Errorf("gave up after %d attempts on the Ray cluster: %w", attempt, err)
		case retriable && fault.damaged:
			t.salt++
		}
		t.warnf("attempt %d was discarded, and both sides were run again: %v", attempt, err)
		progress(worker.Event{Stage: worker.StageRetry, Text: err.Error()})
		t.startBy = time.Now().Add(t.startTimeout())
		attempt++
	}
}

// attempt submits the task once and follows it. The job has ended, or has been
// told to, by the time it returns.
func (t *rayTask) attempt(ctx context.Context) (*report.Report, error) {
	client, err := t.dial(ctx, t.progress)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	submission, err := t.stage(ctx, client)
	if err != nil {
		return nil, err
	}

	release := guard(t.endpoint, submission.ID)
	job := &rayJob{client: client, id: submission.ID, progress: t.progress}
	defer func() { release(job.cancel(ctx)) }()
	if err := submit(ctx, client, submission); err != nil {
		return nil, err
	}
	t.progress(worker.Event{Stage: worker.StageSubmit, Text: fmt.Sprintf("Ray job %s on %s", job.id, t.endpoint)})
	if err := t.awaitStart(ctx, job); err != nil {
		return nil, err
	}
	// The worker keeps to the limit itself, unless it is frozen.
	limit := t.task.TimeLimit()
	running, cancel := context.WithDeadline(ctx, time.Now().Add(limit).Add(rayPatience))
	defer cancel()
	rep, err := job.result(running)
	if err != nil && running.Err() != nil {
		err = fmt.Errorf("job %s was stopped, having passed its limit of %v", job.id, limit)
	}
	return rep, err
}

// A rayFault is a failure of the cluster that another attempt may not meet.
type rayFault struct {
	cause string
	// damaged means that a node has cached a bad copy of a package.
	damaged bool
}

func (f *rayFault) Error() string { return f.cause }

var errNeverPlaced = errors.New("no node became free for the job")
