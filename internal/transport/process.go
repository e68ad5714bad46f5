package transport

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/org/magpie-action/internal/worker/proc"
)

// BecomeWorker makes this process the parent of every orphan below it, so that
// it can kill them. The context ends on a signal, or when this process's own
// parent dies.
func BecomeWorker(ctx context.Context) (context.Context, context.CancelFunc, error) {
	if err := proc.Adopt(); err != nil {
		return nil, nil, fmt.Errorf("becoming a subreaper: %w", err)
	}
	// With SIGPIPE caught, a worker whose driver has gone lives to clean up.
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM, syscall.SIGPIPE)
	go whenOrphaned(ctx, os.Getppid(), stop)
	return ctx, stop, nil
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
