package proc

import (
	"errors"
	"os"
	"sync"
	"syscall"
	"time"
)

// orphans guards the sweep, which must not take a running command for a stray.
var orphans struct {
	sync.Mutex
	adopted bool
	running int
}

// Adopt makes this process the parent of every descendant that loses its own,
// and has [Run] kill them. After it, every child must be started by Run.
// Outside Linux a process that leaves its group escapes.
func Adopt() error {
	orphans.Lock()
	defer orphans.Unlock()
	orphans.adopted = true
	return becomeSubreaper()
}

// enter counts a running command until leave is called. The last one out
// sweeps.
func enter() (leave func()) {
	orphans.Lock()
	defer orphans.Unlock()
	orphans.running++
	return func() {
		orphans.Lock()
		defer orphans.Unlock()
		if orphans.running--; orphans.running == 0 && orphans.adopted {
			sweep()
		}
	}
}

// Sweep kills every child, for a caller that has started one by other means and
// seen it die.
func Sweep() { enter()() }

// sweepTime bounds the wait for a process that cannot die, as one stuck in a
// GPU driver cannot.
const sweepTime = 5 * time.Second

// sweep kills children, and the children that their deaths hand over, until
// none is left. With none to begin with it costs one system call.
func sweep() {
	for start := time.Now(); time.Since(start) < sweepTime; {
		pid, err := syscall.Wait4(-1, nil, syscall.WNOHANG, nil)
		if errors.Is(err, syscall.ECHILD) {
			return
		}
		if pid > 0 {
			continue
		}
		killAll(parent, os.Getpid())
		time.Sleep(time.Millisecond)
	}
}

// KillSession kills what a process that led its own session has left behind. It
// is for a worker that was killed before it could sweep.
func KillSession(leader int) { killAll(session, leader) }

// A relation is the index of a field of /proc/PID/stat, counted from the state.
type relation int

const (
	parent  relation = 1
	session relation = 3
)

func killAll(r relation, id int) {
	for _, pid := range processes(r, id) {
		_ = syscall.Kill(pid, syscall.SIGKILL)
	}
}
