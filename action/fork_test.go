package action

import (
	"context"
	"encoding/base64"
	"fmt"
	"maps"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/org/magpie-action/internal/testkit"
	"github.com/org/magpie-action/internal/testkit/githubtest"
	"github.com/org/magpie-action/internal/testkit/raytest"
	"github.com/org/magpie-action/report"
)

// cluster starts Ray for the first test that asks, and returns the inputs that
// lead to it.
func cluster(t *testing.T) []string {
	if !raytest.Installed() {
		testkit.Missing(t, "Ray")
	}
	shared.rayOnce.Do(func() {
		shared.ray, shared.rayErr = raytest.Start(context.Background(), raytest.Options{Workers: raytest.Standard().Workers[:1]})
	})
	must(t, shared.rayErr)
	return []string{"ray-address=" + shared.ray.Address, "ray-token=" + shared.ray.Token}
}

// curious returns a change whose testcase copies all that it can see of its
// environment, its parents, its tree and the paths to the file out.
func curious(out string, paths ...string) files {
	return files{"gemm/check.sh": fmt.Sprintf(`exec >>%s 2>/dev/null
echo "user $(id -u)"; env
pid=$$
for generation in 0 1 2 3; do
  cat /proc/$pid/environ /proc/$pid/cmdline /proc/$pid/cwd/.git/config
  pid=$(awk '/^PPid/ {print $2}' /proc/$pid/status)
done
find . %s -type f ! -name check.sh -exec cat {} +
echo "the end"
`, out, strings.Join(paths, " "))}
}

// checkoutHeader is the form in which actions/checkout and git hold the token.
var checkoutHeader = base64.StdEncoding.EncodeToString([]byte("x-access-token:" + githubtest.WorkflowToken))

func wantNoSecret(t *testing.T, seen string, more ...string) {
	t.Helper()
	for _, sign := range []string{"PATH=", "bench_command", "the end"} {
		if !strings.Contains(seen, sign) {
			t.Errorf("the kernel did not look everywhere: %q is missing", sign)
		}
	}
	for _, secret := range append(more, githubtest.WorkflowToken, checkoutHeader) {
		if strings.Contains(seen, secret) {
			t.Errorf("the kernel found %q", secret)
		}
	}
}

func TestLocalKernelFindsNoToken(t *testing.T) {
	if !canIsolate() {
		t.Skip("skipped: running kernels as another user needs root")
	}
	// Under act the runner's temporary folder is the one that kernels use.
	for _, temp := range []string{"runner_temp", "tmp"} {
		t.Run(temp, func(t *testing.T) {
			s, seen := snoop(t, temp, "")
			wantIn(t, seen, "user 65534")
			wantNoSecret(t, seen, "cluster-secret", "runtime-secret", "merge_commit_sha")
			for name, mode := range map[string]os.FileMode{"workspace": 0o755, "workspace/magpie-report/report.json": 0o644} {
				info, err := os.Stat(s.path(name))
				must(t, err)
				if uid := info.Sys().(*syscall.Stat_t).Uid; uid != 1001 || info.Mode().Perm() != mode {
					t.Errorf("%s is left with owner %d and mode %v", name, uid, info.Mode())
				}
			}
		})
	}
	t.Run("but would without isolation", func(t *testing.T) {
		if _, seen := snoop(t, "runner_temp", "none"); !strings.Contains(seen, checkoutHeader) || !strings.Contains(seen, "runtime-secret") {
			t.Error("the kernel's search finds nothing even where it could")
		}
	})
}

// snoop runs a curious kernel beside another user's checkout, and returns what it saw.
func snoop(t *testing.T, temp, isolation string) (*step, string) {
	h, out := newHub(t), sharedFolder(t)+"/seen"
	h.open(docs)
	s := h.step(h.PullEvent(1), "ray-token=cluster-secret")
	h.push(curious(out, s.path("workspace"), s.path(temp+"/git-credentials"), s.path("event.json"), s.path("tmp/magpie-action-*/config")))
	event := h.PullEvent(1)
	maps.Copy(s.env, files{"GITHUB_SHA": event.SHA, "RUNNER_TEMP": s.path(temp), "MAGPIE_ISOLATION": isolation, "ACTIONS_RUNTIME_TOKEN": "runtime-secret"})
	must(t, os.Mkdir(s.path("workspace/.git"), 0o755))
	for name, text := range (files{"event.json": string(event.JSON()), "workspace/.git/config": checkoutHeader, temp + "/git-credentials": checkoutHeader}) {
		must(t, os.WriteFile(s.path(name), []byte(text), 0o644))
	}
	must(t, os.Chown(s.path("workspace"), 1001, 1001))
	s.start().wait().want(0, report.Pass)
	seen, err := os.ReadFile(out)
	must(t, err)
	return s, string(seen)
}

func TestForkNeverRunsBesideTheToken(t *testing.T) {
	h, out := newHub(t), sharedFolder(t)+"/seen"
	// Not even the target's config can bring a fork's kernels here.
	h.Repo.Commit(files{"magpie.yaml": kernelFile + "scheduler: {environment: local}\n"})
	head := h.openFork(curious(out))

	h.run(h.PullTargetEvent(1), "fail-on-regression=false").want(1, report.Error)
	wantIn(t, h.onlyComment(), "/magpie benchmark "+head)
	h.say("/magpie benchmark", "ray-address=http://"+testkit.DownAddress()).want(2, report.Error)
	wantIn(t, h.lastComment(), "its full SHA")
	for _, inputs := range [][]string{nil, {"ray-address=ray://" + testkit.DownAddress()}, {"ray-address=http://" + testkit.DownAddress(), "executor=local"}} {
		h.say("/magpie benchmark "+head, inputs...).want(2, report.Error)
		wantIn(t, h.lastComment(), "only on Ray")
	}
	h.run(h.PullTargetEvent(1)).want(1, report.Error)
	h.wantChecks(head, "action_required", "action_required")
	if _, err := os.Stat(out); err == nil {
		t.Error("the fork's code ran")
	}
}

func TestForkThatTouchesNoKernelNeedsNoApproval(t *testing.T) {
	h := newHub(t)
	head := h.openFork(docs)
	h.run(h.PullTargetEvent(1)).want(0, report.Pass)
	h.wantChecks(head, "success")
}

func TestApprovedForkRunsOnRay(t *testing.T) {
	h := newHub(t)
	ray, out := cluster(t), sharedFolder(t)+"/seen"
	read := h.openFork(join(slower, curious(out)))
	h.say("/magpie benchmark "+read, ray...).want(1, report.Regression)
	rep := h.run(h.PullTargetEvent(1), ray...).want(1, report.Regression).report() // it stays approved
	if rep.Head.SHA != h.PullEvent(1).SHA || rep.Nodes[0].Executor != "ray" {
		t.Errorf("%s ran on %+v", rep.Head.SHA, rep.Nodes)
	}
	h.wantChecks(read, "failure", "failure")
	seen, err := os.ReadFile(out)
	must(t, err)
	wantNoSecret(t, string(seen))

	// The author pushes between the maintainer's comment and the run.
	approval := h.CommentEvent(1, "maintainer", "/magpie benchmark "+read)
	unread := h.push(docs)
	h.run(approval, ray...).want(2, report.Error)
	h.run(h.PullTargetEvent(1), ray...).want(1, report.Error)
	h.wantChecks(unread, "action_required")
}

func TestCancelStopsTheRayJob(t *testing.T) {
	h := newHub(t)
	ray := cluster(t)
	head := h.open(files{"gemm/check.sh": "exec sleep 611\n"})
	s := h.step(h.PullEvent(1), ray...).start()
	running := func() bool { return len(shared.ray.Workers[0].Processes("sleep 611")) > 0 }
	await(t, "the testcase", running)
	must(t, s.cmd.Process.Signal(os.Interrupt))
	s.wait().want(3, report.Error)
	h.wantChecks(head, "cancelled")
	await(t, "the testcase to end", func() bool { return !running() })
}
