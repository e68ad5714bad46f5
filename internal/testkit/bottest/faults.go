package bottest

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/org/magpie-action/internal/testkit/githubtest"
)

// A Tally counts what went wrong with pull requests that should each have one
// passed check and one comment.
type Tally struct{ Lost, Open, Doubled int }

// Audit waits for the bot to finish with harmless pull requests, and fails
// unless its tally is zero.
func (r *Rig) Audit(pulls ...Pull) (tally Tally) {
	r.t.Helper()
	// A missed delivery is no work of the bot's until it has come again.
	deadline := time.Now().Add(patience / 2)
	for _, p := range pulls {
		r.Await("a check", func() bool { return r.States(p.SHA) != "" || time.Now().After(deadline) })
	}
	r.Settle()
	for _, p := range pulls {
		states, comments := r.States(p.SHA), len(r.Posted(p.Number))
		switch {
		case strings.Contains(states, "queued") || strings.Contains(states, "in_progress"):
			tally.Open++
		case strings.Contains(states, " ") || comments > 1:
			tally.Doubled++
		case states != "success" || comments == 0:
			tally.Lost++
		default:
			continue
		}
		r.t.Errorf("pull request %d has the checks [%s] and the comments %q", p.Number, states, r.Posted(p.Number))
	}
	return tally
}

// Harmless proposes a change that is measured, and passes.
func (r *Rig) Harmless() Pull {
	return r.Propose(Files{"gemm/notes.txt": fmt.Sprintln(rand.Uint64())})
}

// TryKills has the bot, not yet started, gate so many pull requests while it is
// killed so many times. The kills are spread evenly over the work, each after a
// random delay. Some deliveries come while it is dead, and others as it dies.
func (r *Rig) TryKills(runs, kills int) Tally {
	r.t.Helper()
	pulls := make([]Pull, runs)
	deliveries := make([]githubtest.Delivery, runs)
	for i := range pulls {
		pulls[i] = r.Harmless()
		deliveries[i] = githubtest.NewDelivery(r.Changed(pulls[i].Number, "opened"))
	}
	random := rand.New(rand.NewPCG(1, uint64(runs)))
	for kill := range kills {
		from, to := kill*runs/kills, (kill+1)*runs/kills
		batch := deliveries[from:to]
		if len(batch) > 1 {
			r.Deliver(batch[0])
			batch = batch[1:]
		}
		r.Start()
		if from > 0 {
			r.Await("the earlier runs", func() bool { return len(r.Posted(pulls[from-1].Number)) > 0 })
		}
		sent := make(chan struct{})
		go func() {
			defer close(sent)
			for _, d := range batch {
				r.Deliver(d)
			}
		}()
		// The delay is spread evenly in its logarithm, from 1 ms to about 1 s, to
		// meet the short steps as well as the long.
		time.Sleep(time.Duration(float64(time.Millisecond<<random.IntN(10)) * (1 + random.Float64())))
		r.Kill()
		<-sent
	}
	r.Start()
	return r.Audit(pulls...)
}

// recovery returns how long the bot takes to be done with the pull requests.
func (r *Rig) recovery(pulls ...Pull) time.Duration {
	r.t.Helper()
	began := time.Now()
	r.Audit(pulls...)
	return time.Since(began)
}

// TryGitHubDown takes GitHub away for a while, with one run under way and one
// event to act on, and returns how long the running bot then takes to catch up.
func (r *Rig) TryGitHubDown(outage time.Duration) time.Duration {
	r.t.Helper()
	first, second := r.Harmless(), r.Harmless()
	r.Tell(r.Changed(first.Number, "opened"))
	r.Await("the first check", func() bool { return r.States(first.SHA) != "" })
	r.SetDown(true)
	r.Tell(r.Changed(second.Number, "opened"))
	r.Await("a failed try", func() bool { return r.Metric(`magpie_tasks_total{outcome="postponed"}`) > 0 })
	time.Sleep(outage)
	r.SetDown(false)
	return r.recovery(first, second)
}

// UseRay points the bot at a cluster through a door, which cuts off new
// connections while it is shut.
func (r *Rig) UseRay(address string, authEnv []string) (shut *atomic.Bool) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	r.must(err)
	r.t.Cleanup(func() { _ = l.Close() })
	shut = new(atomic.Bool)
	go func() {
		for in, err := l.Accept(); err == nil; in, err = l.Accept() {
			if shut.Load() {
				_ = in.Close()
			} else {
				go relay(in, strings.TrimPrefix(address, "http://"))
			}
		}
	}()
	r.Flags = append(r.Flags, "--ray-address", "http://"+l.Addr().String())
	r.Env = append(r.Env, authEnv...)
	return shut
}

func relay(in net.Conn, address string) {
	defer in.Close()
	out, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	go func() {
		_, _ = io.Copy(out, in)
		_ = out.Close()
	}()
	_, _ = io.Copy(in, out)
}

// TryRayDown is [Rig.TryGitHubDown] for a run that starts with Ray out of reach.
func (r *Rig) TryRayDown(shut *atomic.Bool, outage time.Duration) time.Duration {
	r.t.Helper()
	shut.Store(true)
	p := r.Harmless()
	r.Tell(r.Changed(p.Number, "opened"))
	r.Await("a failed try", func() bool { return strings.Contains(r.Log(), "will try a run again") })
	time.Sleep(outage)
	shut.Store(false)
	return r.recovery(p)
}

// UseSmallDisk puts the data folder on a file system of its own. Call it only
// in a mount namespace that ends with the program.
func (r *Rig) UseSmallDisk() error {
	r.must(os.Mkdir(r.DataDir, 0o700))
	if out, err := exec.Command("mount", "-t", "tmpfs", "-o", "size=16m,mode=0700", "tmpfs", r.DataDir).CombinedOutput(); err != nil {
		return fmt.Errorf("mounting a small disk: %w: %s", err, out)
	}
	r.t.Cleanup(func() { _ = exec.Command("umount", "--lazy", r.DataDir).Run() })
	return nil
}

// TryFullDisk is [Rig.TryGitHubDown] for a bot whose small disk fills up.
func (r *Rig) TryFullDisk(outage time.Duration) time.Duration {
	r.t.Helper()
	first, second := r.Harmless(), r.Harmless()
	r.Tell(r.Changed(first.Number, "opened"))
	r.Await("the first check", func() bool { return r.States(first.SHA) != "" })
	filler, err := os.Create(filepath.Join(r.DataDir, "filler"))
	r.must(err)
	defer filler.Close()
	// The run's clone gives back its space as it fails, so fill that too.
	fill := func() {
		if _, err := filler.Write(make([]byte, 17<<20)); !errors.Is(err, syscall.ENOSPC) {
			r.t.Fatalf("filling the small disk: %v", err)
		}
	}
	r.Await("the disk to be too full for a delivery", func() bool {
		fill()
		ping := githubtest.NewDelivery(githubtest.Event{Name: "ping", Payload: map[string]any{}})
		return r.Deliver(ping) == http.StatusServiceUnavailable
	})
	r.Deliver(githubtest.NewDelivery(r.Changed(second.Number, "opened")))
	for end := time.Now().Add(outage); time.Now().Before(end); time.Sleep(100 * time.Millisecond) {
		fill()
	}
	r.must(filler.Truncate(0))
	return r.recovery(first, second)
}
