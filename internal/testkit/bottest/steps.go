package bottest

import (
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/org/magpie-action/internal/testkit/githubtest"
)

// Tell delivers an event, which the bot must store.
func (r *Rig) Tell(e githubtest.Event) {
	r.t.Helper()
	if status := r.Deliver(githubtest.NewDelivery(e)); status != http.StatusAccepted {
		r.t.Fatalf("the webhook answered %s with %d", e.Name, status)
	}
}

// A Pull is a pull request and its first commit.
type Pull struct {
	Number int
	SHA    string
}

// Propose opens a pull request, and does not tell the bot.
func (r *Rig) Propose(change Files) Pull {
	sha := r.Branch("main", change)
	return Pull{r.OpenPull(sha), sha}
}

// Open opens a pull request, and tells the bot.
func (r *Rig) Open(change Files) Pull {
	r.t.Helper()
	p := r.Propose(change)
	r.Tell(r.Changed(p.Number, "opened"))
	return p
}

// Metric returns the value of one of the bot's series, or -1 without it.
func (r *Rig) Metric(series string) float64 { return r.metrics(series)[0] }

func (r *Rig) metrics(series ...string) []float64 {
	_, text := Get(r.Address + "/metrics")
	values := slices.Repeat([]float64{-1}, len(series))
	for line := range strings.Lines(text) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		if i := slices.Index(series, name); i >= 0 {
			values[i], _ = strconv.ParseFloat(value, 64)
		}
	}
	return values
}

// Settle waits until the bot has nothing left to do.
func (r *Rig) Settle() {
	r.t.Helper()
	r.Await("the bot to be idle", func() bool {
		return slices.Equal(r.metrics("magpie_tasks_waiting", "magpie_runs_queued", "magpie_runs_running"), []float64{0, 0, 0})
	})
}

// Posted returns the bodies of the bot's comments on a pull request.
func (r *Rig) Posted(number int) (bodies []string) {
	for _, m := range r.Comments(number) {
		if m.Author == githubtest.AppLogin {
			bodies = append(bodies, m.Body)
		}
	}
	return bodies
}

// States returns the conclusion, or else the status, of each check on a commit.
func (r *Rig) States(sha string) string {
	var states []string
	for _, k := range r.Checks(sha) {
		if k.Conclusion == "" {
			k.Conclusion = k.Status
		}
		states = append(states, k.Conclusion)
	}
	return strings.Join(states, " ")
}

// AwaitStates waits until [Rig.States] is want.
func (r *Rig) AwaitStates(sha, want string) {
	r.t.Helper()
	r.Await("the checks to be "+want, func() bool { return r.States(sha) == want })
}
