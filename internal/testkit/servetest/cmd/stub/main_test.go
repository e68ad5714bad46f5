package main

import (
	"bufio"
	"encoding/json"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/org/magpie-action/internal/config"
	"github.com/org/magpie-action/internal/testkit/servetest"
	"github.com/org/magpie-action/internal/worker/serving/loadgen"
)

func TestMain(m *testing.M) {
	if os.Getenv("BE_THE_STUB") != "" {
		main()
	}
	os.Exit(m.Run())
}

// start runs the program, and returns its address if it printed one.
func start(t *testing.T, env ...string) (*exec.Cmd, string) {
	cmd := exec.CommandContext(t.Context(), os.Args[0], "serve", `--extra={"k":false}`, "--port", "0")
	cmd.Env = append([]string{"BE_THE_STUB=1"}, env...)
	out, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() })
	line, _ := bufio.NewReader(out).ReadString('\n')
	return cmd, strings.TrimSpace(strings.TrimPrefix(line, "listening on "))
}

func status(t *testing.T, method, url string) int {
	req, _ := http.NewRequestWithContext(t.Context(), method, url, nil)
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		t.Fatal(err)
	}
	resp.Body.Close()
	return resp.StatusCode
}

func load(t *testing.T, url string) error {
	r, err := loadgen.Run(t.Context(), loadgen.Workload{BaseURL: url, Load: config.Load{InputLen: 4, OutputLen: 4, RangeRatio: 1, Prompts: 3, Concurrency: 1}})
	if err != nil {
		t.Fatal(err)
	}
	return r.Fault()
}

func TestPort(t *testing.T) {
	for args, want := range map[string]string{
		"serve m --port 81 -tp 2": "81", "-m x --port=82": "82", "--server-port 83": "83", "--port 1 --port=84": "84", "--nccl-port 1 --port": "0",
	} {
		if got := port(strings.Fields(args)); got != want {
			t.Errorf("the port in %q is %s, want %s", args, got, want)
		}
	}
}

func TestRecordsAndProfiles(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := os.WriteFile("trace.json", []byte("{}"), 0o644); err != nil {
		t.Fatal(err)
	}
	cmd, url := start(t, "STUB_RECORD=record", "STUB_PROMPTS=prompts", "STUB_TOKEN_DELAY=1us", "STUB_TRACE=trace.json", "SGLANG_TORCH_PROFILER_DIR=traces")
	got := []int{
		status(t, "GET", url+"/health"), status(t, "GET", url+"/v1/models"),
		status(t, "POST", url+"/stop_profile"), status(t, "POST", url+"/start_profile"), status(t, "POST", url+"/stop_profile"),
	}
	if !slices.Equal(got, []int{200, 200, 500, 200, 200}) {
		t.Errorf("the statuses are %v", got)
	}
	if err := load(t, url); err != nil {
		t.Error(err)
	}

	var recorded servetest.Start
	line, _ := os.ReadFile("record")
	if err := json.Unmarshal(line, &recorded); err != nil || !slices.Equal(recorded.Argv, cmd.Args) || recorded.Env["STUB_TOKEN_DELAY"] != "1us" {
		t.Errorf("the record is %s, %v", line, err)
	}
	if prompts, _ := os.ReadFile("prompts"); strings.Count(string(prompts), "\n") != 3 {
		t.Errorf("the prompts are %q", prompts)
	}
	if trace, err := os.ReadFile(filepath.Join("traces", "trace.json")); string(trace) != "{}" {
		t.Errorf("the trace is %q, %v", trace, err)
	}
}

func TestFaultsOfTheProcess(t *testing.T) {
	for _, fault := range []string{"exit-at-start", "misspelt"} {
		if cmd, url := start(t, "STUB_FAULT="+fault); url != "" || cmd.Wait() == nil {
			t.Errorf("with %s it listens on %q", fault, url)
		}
	}
	if _, url := start(t, "STUB_FAULT=never-healthy"); status(t, "GET", url+"/health") != http.StatusServiceUnavailable {
		t.Error("it is healthy")
	}

	cmd, url := start(t, "STUB_FAULT=die-mid-run", "STUB_FAULT_AFTER=2")
	if err := load(t, url); err == nil || !strings.HasPrefix(err.Error(), "1 of 3 requests failed") {
		t.Fatalf("the fault is %v", err)
	}
	if _ = cmd.Wait(); cmd.ProcessState.ExitCode() != 1 {
		t.Errorf("it ended with %v", cmd.ProcessState)
	}
}
