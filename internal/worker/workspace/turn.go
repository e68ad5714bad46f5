package workspace

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

// A Need says what part of the machine a stage uses.
type Need struct {
	// Build shares the CPUs with other builds, and CPU has them to itself.
	Build, CPU bool
	// GPUs names the devices to have alone. With AllGPUs it is ignored.
	GPUs    []string
	AllGPUs bool
}

type want struct {
	name   string
	shared bool
}

// locks lists what to take, in the one order that every process uses.
func (n Need) locks() []want {
	var locks []want
	if n.Build || n.CPU {
		locks = append(locks, want{"cpu", !n.CPU})
	}
	if n.AllGPUs || len(n.GPUs) > 0 {
		locks = append(locks, want{"gpu", !n.AllGPUs})
	}
	if !n.AllGPUs {
		for _, gpu := range slices.Compact(slices.Sorted(slices.Values(n.GPUs))) {
			locks = append(locks, want{"gpu-" + Digest(gpu)[:8], false})
		}
	}
	return locks
}

// Turn waits until no other run on this machine is in the way, calling waiting
// once if one is. The turn lasts until done is called or the process dies.
func (s *Store) Turn(ctx context.Context, need Need, waiting func()) (done func(), err error) {
	// NVIDIA numbers a container's GPUs from 0, so its executor gives the host's ids.
	if ids := os.Getenv(HostGPUsVar); ids != "" && (need.AllGPUs || len(need.GPUs) > 0) {
		need.GPUs = strings.Split(ids, ",")
		need.AllGPUs = false
	}
	var held []*flock.Flock
	done = func() {
		for _, lock := range held {
			_ = lock.Close()
		}
	}
	for _, w := range need.locks() {
		lock := flock.New(filepath.Join(s.lockDir, w.name), flock.SetPermissions(0o644))
		held = append(held, lock)
		try := lock.TryLock
		wait := lock.TryLockContext
		if w.shared {
			try = lock.TryRLock
			wait = lock.TryRLockContext
		}
		ok, err := try()
		if !ok && err == nil {
			waiting()
			waiting = func() {}
			_, err = wait(ctx, 100*time.Millisecond)
		}
		if err != nil {
			done()
			return nil, fmt.Errorf("waiting for a turn on the device: %w", err)
		}
	}
	return done, nil
}
