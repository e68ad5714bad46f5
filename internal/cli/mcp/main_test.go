package mcp_test

// These tests drive the real magpie mcp with the SDK's client. None may leave a
// process or a temporary file behind.

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"github.com/org/magpie-action/internal/testkit"
)

type args = map[string]any

// A session is a server, started in a repository, and its client.
type session struct {
	*testkit.Repo
	t       *testing.T
	outside string // holds the server's home, and a bin folder on its PATH
	cmd     *exec.Cmd
	stdin   io.WriteCloser
	client  *mcp.ClientSession

	mu       sync.Mutex
	progress []string
}

func start(t *testing.T) *session {
	t.Helper()
	s := &session{Repo: testkit.NewRepo(t), t: t, outside: t.TempDir()}
	for _, name := range []string{"home", "tmp", "bin"} {
		check(t, os.Mkdir(filepath.Join(s.outside, name), 0o755))
	}
	t.Cleanup(func() {
		s.wantRunning(0)
		if left, _ := filepath.Glob(filepath.Join(s.outside, "tmp", "*")); len(left) > 0 {
			t.Error("left behind:", left)
		}
	})
	s.connect()
	return s
}

func (s *session) connect() {
	s.t.Helper()
	s.cmd = exec.Command(testkit.Magpie(s.t), "mcp")
	s.cmd.Dir, s.cmd.Stderr = s.Dir, os.Stderr
	s.cmd.Env = slices.Concat(testkit.GitEnv, []string{
		"PATH=" + s.outside + "/bin:" + os.Getenv("PATH"), "HOME=" + s.outside + "/home", "TMPDIR=" + s.outside + "/tmp",
	})
	cmd := s.cmd
	stdin, inErr := cmd.StdinPipe()
	stdout, outErr := cmd.StdoutPipe()
	check(s.t, errors.Join(inErr, outErr, cmd.Start()))
	client, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, &mcp.ClientOptions{
		ProgressNotificationHandler: func(_ context.Context, req *mcp.ProgressNotificationClientRequest) {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.progress = append(s.progress, req.Params.Message)
		},
	}).Connect(context.Background(), &mcp.IOTransport{Reader: stdout, Writer: stdin}, nil)
	check(s.t, err)
	s.client, s.stdin = client, stdin
	s.t.Cleanup(func() {
		_ = client.Close()
		if err := cmd.Wait(); err != nil && cmd.ProcessState.Exited() {
			s.t.Errorf("the server ended with %v", err)
		}
	})
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (s *session) wantRunning(n int) {
	s.t.Helper()
	if !testkit.Eventually(func() bool { return len(testkit.ProcessesWith(s.outside+"/")) <= n }) {
		s.t.Error("left running:", testkit.ProcessesWith(s.outside+"/"))
	}
}

func (s *session) wantProgress(text string) {
	s.t.Helper()
	if !testkit.Eventually(func() bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		return strings.Contains(strings.Join(s.progress, "\n"), text)
	}) {
		s.t.Errorf("no progress has %q: %q", text, s.progress)
	}
}

// A result is the text of a tool's answer.
type result struct {
	t    *testing.T
	text string
}

func (s *session) call(tool string, a args, wantError bool) result {
	s.t.Helper()
	params := &mcp.CallToolParams{Name: tool, Arguments: a}
	params.SetProgressToken(tool)
	answer, err := s.client.CallTool(s.t.Context(), params)
	check(s.t, err)
	r := result{s.t, answer.Content[0].(*mcp.TextContent).Text}
	s.t.Logf("%s: %s", tool, r.text)
	if answer.IsError != wantError || len(r.text) > 24_000 {
		s.t.Fatalf("%s gave %d bytes, and isError is %v", tool, len(r.text), answer.IsError)
	}
	return r
}

func (s *session) ok(tool string, a args) result {
	s.t.Helper()
	return s.call(tool, a, false)
}

func (s *session) fails(tool string, a args, why string) result {
	s.t.Helper()
	r := s.call(tool, a, true)
	if r.get("error") == "" || !strings.Contains(r.text, why) || strings.Contains(r.text, "mcp-arguments") {
		s.t.Errorf("want the error %q, and no word of the config file", why)
	}
	return r
}

func (r result) get(path string) string { return gjson.Get(r.text, path).String() }

// want takes paths and their values in turn.
func (r result) want(pairs ...string) result {
	r.t.Helper()
	for i := 0; i < len(pairs); i += 2 {
		if got := r.get(pairs[i]); got != pairs[i+1] {
			r.t.Errorf("%s is %q, want %q", pairs[i], got, pairs[i+1])
		}
	}
	return r
}

func (r result) has(path string, texts ...string) result {
	r.t.Helper()
	for _, text := range texts {
		if !strings.Contains(r.get(path), text) {
			r.t.Errorf("%s lacks %q: it is %q", path, text, r.get(path))
		}
	}
	return r
}

// file returns the file that the result names at path.
func (r result) file(path string) result {
	r.t.Helper()
	data, err := os.ReadFile(r.get(path))
	check(r.t, err)
	return result{r.t, string(data)}
}
