// Package sleep waits for no longer than a context lives.
package sleep

import (
	"context"
	"time"
)

// For sleeps for d, or returns ctx's error if that is done first.
func For(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}
