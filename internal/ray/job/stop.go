package job

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/org/magpie-action/internal/ray"
	"github.com/org/magpie-action/internal/sleep"
	"github.com/org/magpie-action/internal/transport"
	"github.com/org/magpie-action/internal/worker"
)

// A cancelled Actions job has 7 s to end, which these two share.
const (
	submitTime = 2 * time.Second // for a submission that is under way
	stopTime   = 4 * time.Second // for the request to stop, and the job's end
)

// cancel stops the job unless it has ended, and waits a little for that. It
// works although ctx is done, and reports whether the job is known to be stopped.
func (h *handle) cancel(ctx context.Context) bool {
	if h.ended {
		return true
	}
	err := h.stop(context.WithoutCancel(ctx))
	if err != nil {
		h.progress(worker.Event{Stage: worker.StageStop, Text: err.Error()})
	}
	return err == nil
}

// stop returns an error if the job may still be running.
func (h *handle) stop(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, stopTime)
	defer cancel()
	if err := h.client.Stop(ctx, h.id); err != nil && !errors.Is(err, ray.ErrLost) {
		return fmt.Errorf("%w; it ends by itself, or by ray job stop %s", err, h.id)
	}
	for began := time.Now(); ; {
		record, err := h.status(ctx)
		switch {
		case h.ended || errors.Is(err, ray.ErrLost):
			return nil
		case err == nil && record.Status == ray.Pending && time.Since(began) > transport.StopGrace/2:
			h.progress(worker.Event{Stage: worker.StageStop, Text: "Ray keeps job " + h.id + " in its queue, and will stop it as it starts"})
			return nil
		case err != nil || sleep.For(ctx, 50*time.Millisecond) != nil:
			return fmt.Errorf("job %s has been told to stop, and has not ended yet", h.id)
		}
	}
}
