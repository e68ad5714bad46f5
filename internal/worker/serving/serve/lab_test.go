package serve_test

// These tests drive the real magpie command. A stand-in plays the servers, under
// their names.

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/org/magpie-action/internal/testkit"
	"github.com/org/magpie-action/internal/testkit/servetest"
	"github.com/org/magpie-action/report"
)

// A lab is a repository, and a folder outside it that is $OUT.
type lab struct {
	*testkit.Repo
	t   *testing.T
	out string
	env []string
}

func newLab(t *testing.T) *lab {
	t.Parallel()
	l := &lab{Repo: testkit.NewRepo(t), t: t, out: t.TempDir()}
	for _, dir := range []string{"bin", "tmp"} {
		l.check(os.Mkdir(l.path(dir), 0o755))
	}
	for _, name := range []string{"vllm", "python3", "llama-server", "stub"} {
		l.check(os.Symlink(testkit.StubServer(t), l.path("bin", name)))
	}
	l.env = slices.Concat(testkit.GitEnv, []string{
		"PATH=" + l.path("bin") + ":" + os.Getenv("PATH"), "OUT=" + l.out, "HOME=" + l.out, "TMPDIR=" + l.path("tmp"),
		"MAGPIE_LOCK_DIR=" + l.path("locks"), "STUB_RECORD=" + l.path("starts"), "STUB_PROMPTS=" + l.path("prompts"),
	})
	t.Cleanup(func() {
		if !testkit.Eventually(func() bool { return len(testkit.ProcessesWith(l.out+"/")) == 0 }) {
			t.Error("left running: ", testkit.ProcessesWith(l.out+"/"))
		}
		if left, _ := filepath.Glob(l.path("tmp", "*")); len(left) > 0 {
			t.Error("left behind: ", left)
		}
	})
	return l
}

func (l *lab) check(err error) {
	l.t.Helper()
	if err != nil {
		l.t.Fatal(err)
	}
}

func (l *lab) path(elem ...string) string { return filepath.Join(append([]string{l.out}, elem...)...) }

func (l *lab) read(path string) string {
	l.t.Helper()
	data, err := os.ReadFile(path)
	l.check(err)
	return string(data)
}

// tool puts a shell script on PATH.
func (l *lab) tool(name, script string) {
	l.check(os.WriteFile(l.path("bin", name), []byte("#!/bin/sh\n"+script+"\n"), 0o755))
}

// change commits base on main, and then head on a branch.
func (l *lab) change(base, head map[string]string) {
	l.Commit(base)
	l.Git("switch", "--quiet", "--create", "change")
	l.Commit(head)
}

// smallLoad holds the variables of a load that takes no time.
const smallLoad = "CONC: 2, ISL: 16, OSL: 4, NUM_PROMPTS: 4, NUM_WARMUPS: 1"

type outcome struct {
	*report.Report
	t              *testing.T
	stdout, stderr string
}

func (l *lab) command(args ...string) *exec.Cmd {
	cmd := exec.Command(testkit.Magpie(l.t), args...)
	cmd.Dir, cmd.Env = l.Dir, l.env
	return cmd
}

// magpie runs the command, and checks its exit status.
func (l *lab) magpie(status int, args ...string) outcome {
	l.t.Helper()
	var stdout, stderr bytes.Buffer
	cmd := l.command(args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	_ = cmd.Run()
	o := outcome{t: l.t, stdout: stdout.String(), stderr: stderr.String()}
	if got := cmd.ProcessState.ExitCode(); got != status {
		l.t.Fatalf("magpie %s: exit status %d, want %d\n%s%s", strings.Join(args, " "), got, status, o.stderr, o.stdout)
	}
	o.Report, _ = report.Read(&stdout)
	return o
}

// once runs a benchmark whose entry is the body of a YAML flow mapping.
func (l *lab) once(status int, entry string) outcome {
	l.t.Helper()
	l.Write(map[string]string{"b.yaml": "benchmark: {" + entry + "}"})
	return l.magpie(status, "-v", "benchmark", "--benchmark-config", "b.yaml", "--output-dir", l.path("results"), "--run-mode", "local")
}

func (l *lab) compare(status int, args ...string) outcome {
	l.t.Helper()
	return l.magpie(status, append([]string{"benchmark", "--base", "main", "--format", "json"}, args...)...)
}

func (o outcome) says(texts ...string) outcome {
	o.t.Helper()
	for _, text := range texts {
		if !strings.Contains(o.stdout+o.stderr, text) {
			o.t.Errorf("the output lacks %q:\n%s%s", text, o.stderr, o.stdout)
		}
	}
	return o
}

// verdicts checks every case, in order, as ID:VERDICT.
func (o outcome) verdicts(want string) outcome {
	o.t.Helper()
	var got []string
	for _, c := range o.Cases {
		got = append(got, c.ID()+":"+string(c.Verdict))
	}
	if strings.Join(got, " ") != want {
		o.t.Fatalf("the verdicts are %v, want %s\n%s%s", got, want, o.stderr, o.stdout)
	}
	return o
}

// workspace returns the latest one, and its benchmark_report.json.
func (l *lab) workspace() (string, gjson.Result) {
	l.t.Helper()
	dirs, _ := filepath.Glob(l.path("results", "benchmark_*"))
	if len(dirs) == 0 {
		l.t.Fatal("there is no workspace")
	}
	dir := dirs[len(dirs)-1]
	return dir, gjson.Parse(l.read(filepath.Join(dir, "benchmark_report.json")))
}

// starts returns how the stand-in has been started.
func (l *lab) starts() (all []servetest.Start) {
	l.t.Helper()
	for line := range strings.Lines(l.read(l.path("starts"))) {
		var s servetest.Start
		l.check(json.Unmarshal([]byte(line), &s))
		all = append(all, s)
	}
	return all
}
