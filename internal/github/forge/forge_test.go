package forge

import (
	"fmt"
	"testing"
	"time"

	"github.com/org/magpie-action/internal/testkit/githubtest"
	"github.com/org/magpie-action/report"
)

// A fixture is a pull request on the stand-in, and a client whose seconds
// last a millisecond.
type fixture struct {
	*Client
	server  *githubtest.Server
	subject Subject
	waits   []time.Duration
}

func newFixture(t *testing.T) *fixture {
	t.Parallel()
	f := &fixture{server: githubtest.New(t)}
	f.server.Repo.Commit(map[string]string{"k.c": "base"})
	head := f.server.Branch("main", map[string]string{"k.c": "head"})
	f.subject = Subject{Name: "Magpie", SHA: head, Pull: f.server.OpenPull(head), Branch: "main"}
	f.signIn(t, githubtest.WorkflowToken)
	return f
}

// signIn replaces the client, as a new run would.
func (f *fixture) signIn(t *testing.T, token string) {
	var err error
	f.Client, err = New(Options{
		APIURL: f.server.APIURL, Repository: githubtest.Repository, Token: token,
		Retrying: func(_ error, wait time.Duration) { f.waits = append(f.waits, wait) },
	})
	must(t, err)
	f.second, f.patience = time.Millisecond, time.Minute
}

func (f *fixture) push() Subject {
	next := f.subject
	next.SHA = f.server.Branch(next.SHA, map[string]string{"k.c": "newer"})
	f.server.Push(next.Pull, next.SHA)
	return next
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// reportOf returns a report with a case of each verdict, named by its index.
func reportOf(verdicts ...report.Verdict) *report.Report {
	rep := &report.Report{
		SchemaVersion: report.SchemaVersion, Mode: "compare",
		Kernels: []report.Kernel{{ID: "k", ChangedFiles: []string{"k.c"}}},
		Nodes:   []report.Node{{Executor: "local"}},
	}
	for i, v := range verdicts {
		change := 0.2 + float64(i)/100
		rep.Cases = append(rep.Cases, report.Case{
			Kernel: "k", Name: fmt.Sprint(i), Metric: "time", Verdict: v, Change: &change, Samples: [][2]float64{{1, 1 + change}},
		})
	}
	rep.Decide()
	return rep
}
