package raytest_test

import (
	"os"
	"os/exec"
	"slices"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"github.com/org/magpie-action/internal/testkit"
)

// agent starts magpie mcp in the project. The function that it returns calls a
// tool, checks paths in the result against values in turn, and returns the result.
func (p *project) agent() func(tool string, args map[string]any, want ...string) gjson.Result {
	cmd := exec.Command(testkit.Magpie(p.t), "mcp")
	cmd.Dir, cmd.Env = p.Dir, slices.Concat([]string{"PATH=" + os.Getenv("PATH")}, testkit.GitEnv, p.env)
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(p.t.Context(), &mcp.CommandTransport{Command: cmd}, nil)
	if err != nil {
		p.t.Fatal(err)
	}
	p.t.Cleanup(func() { _ = session.Close() })
	return func(tool string, args map[string]any, want ...string) gjson.Result {
		p.t.Helper()
		answer, err := session.CallTool(p.t.Context(), &mcp.CallToolParams{Name: tool, Arguments: args})
		if err != nil {
			p.t.Fatal(err)
		}
		result := gjson.Parse(answer.Content[0].(*mcp.TextContent).Text)
		for i := 0; i < len(want); i += 2 {
			if result.Get(want[i]).String() != want[i+1] {
				p.t.Fatalf("%s: want %s to be %s, in\n%s", tool, want[i], want[i+1], result.Raw)
			}
		}
		return result
	}
}

func TestAgentsTasks(t *testing.T) {
	needFull(t)
	c := sharedCluster(t)
	p := newProject(t, c, setup{check: hold})
	call := p.agent()
	submit := func(tool string, args map[string]any) map[string]any {
		args["ray_cluster_address"] = c.Address
		return map[string]any{"task_id": call(tool, args, "status", "RUNNING").Get("task_id").String()}
	}
	await := func(task map[string]any, want ...string) {
		task["wait_seconds"] = patience.Seconds()
		call("ray_task_result", task, append(want, "status", "SUCCEEDED", "report.nodes.0.executor", "ray")...)
	}

	task := submit("compare", map[string]any{"base": "main"})
	eventually(t, "the kernel to start", func() bool { return p.note("held") != "" })
	call("ray_task_status", task, "status", "RUNNING")
	call("ray_task_cancel", task, "cancelled", "true")
	wantClean(t, c)

	await(submit("compare", map[string]any{"base": "main"}), "verdict", "regression")
	await(submit("analyze", map[string]any{"kernel_path": p.Dir + "/time", "kernel_type": "cpu", "testcase_command": "cat time"}), "correctness_state", "SUCCESS")
	await(submit("benchmark", map[string]any{
		"framework": "openai", "model": "m", "server_command": testkit.StubServer(t) + " --port $PORT", "concurrency": 2, "input_len": 8, "output_len": 4,
	}), "throughput.completed_requests", "20")
	call("ray_task_list", nil, "total", "4")
}
