package action

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/org/magpie-action/internal/testkit/githubtest"
	"github.com/org/magpie-action/report"
)

const kernelFile = `kernels:
  - id: gemm
    type: cpu
    paths: [gemm/**]
    testcase_command: sh gemm/check.sh
    bench_command: sh gemm/bench.sh
  - id: scan
    type: cpu
    paths: [scan/**]
    testcase_command: "true"
    bench_command: sh scan/bench.sh
`

type files = map[string]string

// takes returns a change after which the kernel reports so many milliseconds.
func takes(kernel string, ms float64) files {
	return files{kernel + "/bench.sh": fmt.Sprintf(`echo '[{"name":"fwd","unit":"ms","value":%g}]'`+"\n", ms)}
}

func join(changes ...files) files {
	all := files{}
	for _, change := range changes {
		maps.Copy(all, change)
	}
	return all
}

var (
	project  = join(files{"magpie.yaml": kernelFile, "gemm/check.sh": "true\n"}, takes("gemm", 10), takes("scan", 10))
	slower   = takes("gemm", 12.5)
	harmless = files{"gemm/notes.txt": "no change in speed\n"}
	wrong    = files{"gemm/check.sh": "echo 'C[3] is 7, want 8'; exit 1\n"}
	docs     = files{"README.md": "words\n"}
)

// A hub is the stand-in, with the project on main.
type hub struct {
	*githubtest.Server
	t *testing.T
}

func newHub(t *testing.T) *hub {
	t.Parallel()
	return hubOn(t, githubtest.New(t))
}

func hubOn(t *testing.T, server *githubtest.Server) *hub {
	server.Repo.Commit(project)
	server.Grant("maintainer", "write")
	server.Grant("visitor", "read")
	return &hub{server, t}
}

// open opens pull request 1 with a change, and returns its head.
func (h *hub) open(change files) string {
	head := h.Branch("main", change)
	h.OpenPull(head)
	return head
}

func (h *hub) openFork(change files) string {
	head := h.Branch("main", change)
	h.OpenForkPull(head)
	return head
}

// push adds a commit to pull request 1.
func (h *hub) push(change files) string {
	head := h.Branch("refs/pull/1/head", change)
	h.Push(1, head)
	return head
}

// posted returns the bodies of the workflow's comments on pull request 1.
func (h *hub) posted() []string {
	var bodies []string
	for _, m := range h.Comments(1) {
		if m.Author == "github-actions[bot]" {
			bodies = append(bodies, m.Body)
		}
	}
	return bodies
}

func (h *hub) onlyComment() string {
	h.t.Helper()
	bodies := h.posted()
	if len(bodies) != 1 {
		h.t.Fatalf("the workflow has %d comments, want 1: %q", len(bodies), bodies)
	}
	return bodies[0]
}

func (h *hub) lastComment() string {
	h.t.Helper()
	bodies := h.posted()
	if len(bodies) == 0 {
		h.t.Fatal("the workflow has no comment")
	}
	return bodies[len(bodies)-1]
}

// wantChecks compares the conclusions of a commit's check runs, oldest first,
// and returns the newest.
func (h *hub) wantChecks(sha string, want ...string) (newest githubtest.Check) {
	h.t.Helper()
	var got []string
	for _, newest = range h.Checks(sha) {
		got = append(got, newest.Conclusion)
	}
	if fmt.Sprintf("%q", got) != fmt.Sprintf("%q", want) {
		h.t.Errorf("the checks concluded %q, want %q", got, want)
	}
	return newest
}

// A step is magpie action, in the files and environment that a runner gives it.
type step struct {
	t    *testing.T
	dir  string
	env  map[string]string
	cmd  *exec.Cmd
	exit int
}

// step prepares a step. Each input has the form name=value.
func (h *hub) step(e githubtest.Event, inputs ...string) *step {
	dir, err := publicDir(shared.dir)
	must(h.t, err)
	s := &step{t: h.t, dir: dir}
	s.env = map[string]string{
		"PATH": os.Getenv("PATH"), "HOME": s.path("home"), "TMPDIR": s.path("tmp"), "RUNNER_TEMP": s.path("runner_temp"),
		"GITHUB_ACTIONS": "true", "GITHUB_RUN_ID": "42", "GITHUB_REPOSITORY": githubtest.Repository,
		"GITHUB_SERVER_URL": h.URL, "GITHUB_API_URL": h.APIURL, "GITHUB_WORKSPACE": s.path("workspace"),
		"GITHUB_EVENT_NAME": e.Name, "GITHUB_SHA": e.SHA, "GITHUB_EVENT_PATH": s.path("event.json"),
		"GITHUB_OUTPUT": s.path("output"), "GITHUB_STEP_SUMMARY": s.path("summary"),
		"INPUT_GITHUB-TOKEN": githubtest.WorkflowToken,
	}
	if !canIsolate() {
		s.env["MAGPIE_ISOLATION"] = "none"
	}
	for _, input := range inputs {
		name, value, _ := strings.Cut(input, "=")
		s.env["INPUT_"+strings.ToUpper(name)] = value
	}
	for _, name := range []string{"home", "tmp", "runner_temp", "workspace"} {
		must(h.t, os.Mkdir(s.path(name), 0o755))
	}
	must(h.t, os.Chmod(s.path("tmp"), 0o777|os.ModeSticky))
	for name, data := range map[string][]byte{"event.json": e.JSON(), "output": nil, "summary": nil} {
		must(h.t, os.WriteFile(s.path(name), data, 0o644))
	}
	return s
}

func (h *hub) run(e githubtest.Event, inputs ...string) *step {
	return h.step(e, inputs...).start().wait()
}

// say runs the step for a comment by the maintainer on pull request 1.
func (h *hub) say(body string, inputs ...string) *step {
	return h.run(h.CommentEvent(1, "maintainer", body), inputs...)
}

func (s *step) path(name string) string { return filepath.Join(s.dir, name) }

func (s *step) read(name string) string {
	data, err := os.ReadFile(s.path(name))
	must(s.t, err)
	return string(data)
}

func (s *step) start() *step { return s.launch(magpie(s.t), "action") }

func (s *step) launch(program string, args ...string) *step {
	log, err := os.Create(s.path("log"))
	must(s.t, err)
	defer log.Close()
	s.cmd = exec.CommandContext(s.t.Context(), program, args...)
	s.cmd.Dir, s.cmd.Stdout, s.cmd.Stderr = s.path("workspace"), log, log
	for name, value := range s.env {
		s.cmd.Env = append(s.cmd.Env, name+"="+value)
	}
	must(s.t, s.cmd.Start())
	return s
}

func (s *step) wait() *step {
	_ = s.cmd.Wait()
	s.exit = s.cmd.ProcessState.ExitCode()
	if left, _ := filepath.Glob(s.path("tmp/magpie-action-*")); len(left) > 0 {
		s.t.Errorf("the step left %q behind", left)
	}
	if strings.Contains(s.read("log"), githubtest.WorkflowToken) {
		s.t.Error("the log holds the token")
	}
	return s
}

// output returns one of the step's outputs, which are written as here documents.
func (s *step) output(name string) string {
	lines := strings.Split(s.read("output"), "\n")
	for i, line := range lines {
		if strings.HasPrefix(line, name+"<<") {
			return lines[i+1]
		}
	}
	return ""
}

func (s *step) want(exit int, verdict report.Verdict) *step {
	s.t.Helper()
	if got := s.output("verdict"); s.exit != exit || got != string(verdict) {
		s.t.Fatalf("got exit status %d and verdict %q, want %d and %q. The log:\n%.4000s", s.exit, got, exit, verdict, s.read("log"))
	}
	return s
}

func (s *step) report() *report.Report {
	s.t.Helper()
	rep, err := report.Read(strings.NewReader(s.read("workspace/" + s.output("report-json"))))
	must(s.t, err)
	return rep
}

func wantIn(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%.3000s", part, text)
		}
	}
}

// await polls until done. Its limit is only there to end a test that hangs.
func await(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(3 * time.Minute); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}
