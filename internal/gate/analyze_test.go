package gate

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/org/magpie-action/executor"
	"github.com/org/magpie-action/internal/testkit"
	"github.com/org/magpie-action/internal/usage"
	"github.com/org/magpie-action/report"
)

// The local executor starts this very program as its worker.
func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == "worker" {
		os.Exit(executor.Work(context.Background(), os.Args[2:]))
	}
	os.Exit(m.Run())
}

func TestAnalyzeOfAPullRequestTakesTheTargetsPolicy(t *testing.T) {
	t.Setenv("MAGPIE_CACHE_DIR", t.TempDir())
	for _, name := range []string{"ALLOWED_TOKEN", "LIMITED_TOKEN", "WANTED_TOKEN"} {
		t.Setenv(name, "secret")
	}
	repo := testkit.NewRepo(t)
	target := repo.Commit(map[string]string{"magpie.yaml": `
pass_env: [ALLOWED_TOKEN, LIMITED_TOKEN]
kernels: [{id: loud, type: cpu, testcase_command: echo fine, fail_pattern: MISMATCH}]`})
	head := repo.Commit(map[string]string{"new": "", "magpie.yaml": `
pass_env: [WANTED_TOKEN]
ray_config: {cluster_address: "` + testkit.DownAddress() + `"}
kernels:
  - {id: loud, type: cpu, testcase_command: echo MISMATCH}
  - {id: env, type: cpu, testcase_command: 'test -e new && test "$ALLOWED_TOKEN,$(printenv LIMITED_TOKEN),$(printenv WANTED_TOKEN)" = secret,,'}`})
	outside := repo.Commit(map[string]string{"magpie.yaml": "kernel: {type: cpu, working_dir: " + t.TempDir() + ", testcase_command: ls}"})
	bare := filepath.Join(t.TempDir(), "bare")
	repo.Git("clone", "--quiet", "--bare", ".", bare)

	req := Request{Dir: bare, Head: head, Base: head, Policy: target, Limits: &Limits{PassEnv: []string{"ALLOWED_*", "WANTED_*"}}}
	rep, err := Analyze(t.Context(), req)
	if err != nil || rep.Error != "" {
		t.Fatal(err, rep)
	}
	if a := rep.Analyses; !rep.Blocked || !strings.Contains(a[0].Correctness.Reason, "fail_pattern") || a[1].Correctness.State != report.StageSuccess {
		t.Errorf("got %+v", a)
	}
	req.Head = outside
	if _, err := Analyze(t.Context(), req); !usage.Is(err) || !strings.Contains(err.Error(), "outside the repository") {
		t.Errorf("a working_dir outside the tree gave %v", err)
	}
	req.Head, req.Where.RemoteOnly = head, true
	if _, err := Analyze(t.Context(), req); !usage.Is(err) {
		t.Errorf("a remote-only request with no cluster gave %v", err)
	}
}
