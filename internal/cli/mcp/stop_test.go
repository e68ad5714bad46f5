package mcp_test

import (
	"context"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/org/magpie-action/internal/testkit"
)

// held returns the arguments of an analysis whose testcase waits to be released.
func (s *session) held() args {
	s.Write(map[string]string{"k.c": ""})
	return args{
		"kernel_path": "k.c", "kernel_type": "cpu", "check_performance": false,
		"testcase_command": "touch held; until [ -e release ]; do sleep 0.05; done # " + s.outside,
	}
}

func (s *session) awaitHeld() {
	s.t.Helper()
	if !testkit.Eventually(func() bool { return os.Remove(filepath.Join(s.Dir, "held")) == nil }) {
		s.t.Fatal("the testcase never started")
	}
}

func TestNothingOutlivesACall(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("skipped: it reads /proc")
	}
	for name, end := range map[string]func(*session, context.CancelFunc){
		"cancelled": func(s *session, cancel context.CancelFunc) {
			cancel()
			s.wantRunning(1)
			s.ok("ray_task_list", nil).want("total", "0")
		},
		"the client goes away": func(s *session, _ context.CancelFunc) {
			check(s.t, s.stdin.Close())
			s.wantRunning(0)
		},
		"the server is stopped": func(s *session, _ context.CancelFunc) {
			check(s.t, s.cmd.Process.Signal(syscall.SIGTERM))
			s.wantRunning(0)
		},
		"the server is killed": func(s *session, _ context.CancelFunc) {
			check(s.t, s.cmd.Process.Kill())
			s.wantRunning(0)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := start(t)
			params := &mcp.CallToolParams{Name: "analyze", Arguments: s.held()}
			params.SetProgressToken(1)
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			go func() { _, _ = s.client.CallTool(ctx, params) }()
			s.awaitHeld()
			s.wantProgress("select")
			end(s, cancel)
		})
	}
}

func TestDetachedTasks(t *testing.T) {
	t.Parallel()
	s := start(t)
	a := s.held()
	a["detach"] = true
	first := args{"task_id": s.ok("analyze", a).want("status", "RUNNING").get("task_id")}
	s.awaitHeld()
	s.fails("ray_task_result", first, "still running").want("status", "RUNNING")
	s.ok("ray_task_cancel", first).want("cancelled", "true", "status", "FAILED", "state", "cancelled")
	s.ok("ray_task_cancel", first).want("cancelled", "false")
	s.fails("ray_task_result", first, "it was cancelled")
	s.wantRunning(1)

	// A task outlives the server that started it.
	id := s.ok("analyze", a).get("task_id")
	s.awaitHeld()
	check(t, s.client.Close())
	s.connect()
	s.ok("ray_task_status", args{"task_id": id, "wait_seconds": 0.2}).want("status", "RUNNING")
	s.ok("ray_task_list", args{"ray_shared_storage_path": "/shared"}).want("tasks.#.status", `["RUNNING","FAILED"]`).has("warnings", "ray_shared_storage_path had no effect")
	s.Write(map[string]string{"release": ""})
	r := s.ok("ray_task_result", args{"task_id": id, "wait_seconds": testkit.Patience.Seconds()})
	r.want("status", "SUCCEEDED", "_task_id", id, "correctness_state", "SUCCESS").file("report_file").want("verdict", "pass")

	check(t, os.WriteFile(r.get("report_file"), []byte(`{"schema_version":1}`), 0o644))
	s.fails("ray_task_result", args{"task_id": id}, "it has no verdict")
}
