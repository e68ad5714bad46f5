package loadgen

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/org/magpie-action/internal/config"
	"github.com/org/magpie-action/internal/testkit"
)

// startLlama serves the model with 256 tokens of context for each request, and
// returns its address.
func startLlama(t *testing.T) string {
	dir := testkit.Heavy(t, "llama")
	model := filepath.Join(dir, "model.gguf")
	if _, err := os.Stat(model); err != nil {
		t.Skipf("skipped: %v; examples/llama-server/get_model.py makes it", err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	listener.Close()
	cmd := exec.CommandContext(t.Context(), filepath.Join(dir, "bin", "llama-server"), "--model", model, "--api-key", "sk-test",
		"--host", "127.0.0.1", "--port", fmt.Sprint(listener.Addr().(*net.TCPAddr).Port), "--threads", "1", "--parallel", "2", "--ctx-size", "512")
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() })

	url := "http://" + listener.Addr().String()
	for range 600 {
		if resp, err := http.Get(url + "/health"); err == nil {
			if resp.Body.Close(); resp.StatusCode == http.StatusOK {
				return url
			}
		}
		time.Sleep(100 * time.Millisecond)
	}
	t.Fatal("llama-server did not become healthy")
	return ""
}

func TestRealLlamaServer(t *testing.T) {
	base := Workload{BaseURL: startLlama(t), APIKey: "sk-test", Load: config.Load{InputLen: 24, OutputLen: 8, RangeRatio: 1, Prompts: 6, Concurrency: 3, Warmups: 1}}
	for name, c := range map[string]struct {
		change   func(*Workload)
		template int // most tokens that the server may add to a prompt
		fault    string
	}{
		"ids":       {change: func(*Workload) {}},
		"text":      {change: func(w *Workload) { w.Text = true }},
		"chat":      {change: func(w *Workload) { w.Endpoint = "/v1/chat/completions" }, template: 40},
		"wrong key": {change: func(w *Workload) { w.APIKey = "sk-wrong" }, fault: "HTTP 401"},
		"too long":  {change: func(w *Workload) { w.InputLen = 300 }, fault: "HTTP 400: request (300 tokens) exceeds"},
		"no room":   {change: func(w *Workload) { w.InputLen = 252 }, fault: "fewer tokens than were asked for"},
	} {
		t.Run(name, func(t *testing.T) {
			w := base
			c.change(&w)
			if c.fault != "" {
				wantError(t, mustRun(t, w).Fault(), c.fault)
				return
			}
			r := mustPass(t, w)
			if added := r.TotalInputTokens - 6*24; added < 0 || added > 6*c.template || r.TotalOutputTokens != 6*8 {
				t.Errorf("the server counted %d tokens in and %d out", r.TotalInputTokens, r.TotalOutputTokens)
			}
		})
	}
}
