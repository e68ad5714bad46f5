package raytest_test

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/org/magpie-action/internal/testkit"
	"github.com/org/magpie-action/report"
)

func TestAnalyzeAndRankRunOnAWorker(t *testing.T) {
	c := sharedCluster(t)
	p := newProject(t, c, setup{})
	// Nothing of this is committed, and both variants build one file.
	p.Write(map[string]string{
		"sub/slow": `[{"name": "op", "unit": "ms", "value": 4}]`,
		"sub/fast": `[{"name": "op", "unit": "ms", "value": 2}]`,
		"sub/.env": "TOKEN=x",
		"sub/k.yaml": `kernels:
  - {id: slow, type: cpu, compile_command: test ! -e .env && cp slow app, testcase_command: cat app}
  - {id: fast, type: cpu, compile_command: cp fast app, testcase_command: cat app, working_dir: ` + filepath.Join(p.Dir, "sub") + "}",
	})
	magpie := func(dir string, args ...string) *report.Report {
		t.Helper()
		var stderr bytes.Buffer
		cmd := exec.CommandContext(t.Context(), testkit.Magpie(t), append(args, "--format", "json", "--ray-address", c.Address)...)
		cmd.Dir, cmd.Stderr, cmd.Env = dir, &stderr, slices.Concat([]string{"PATH=" + os.Getenv("PATH")}, testkit.GitEnv, p.env)
		out, err := cmd.Output()
		rep, readErr := report.Read(bytes.NewReader(out))
		if err != nil || readErr != nil || rep.Nodes[0].Executor != "ray" {
			t.Fatalf("%v, %v\n%s\n%s", err, readErr, &stderr, out)
		}
		return rep
	}

	rep := magpie(filepath.Join(p.Dir, "sub"), "compare", "-k", "k.yaml")
	if k := rep.Ranking; k.Winner == nil || *k.Winner != 1 || *k.Places[0].Speedup < 1.99 || !rep.Head.Dirty {
		t.Errorf("the ranking is %+v", k)
	}
	if warnings := strings.Join(rep.Warnings, "\n"); !strings.Contains(warnings, "left out (sub/.env)") {
		t.Errorf("no word of the credential in %q", warnings)
	}
	if _, err := os.Stat(filepath.Join(p.Dir, "sub", "app")); err == nil {
		t.Error("the worker built in the driver's own folder")
	}

	// A folder outside any repository is taken to be on the worker.
	shared := t.TempDir()
	p.env = append(p.env, "CK_HOME="+shared)
	if err := os.WriteFile(filepath.Join(shared, "k.yaml"), []byte(`kernel: {type: cpu, working_dir: "${CK_HOME}", testcase_command: touch ran}`), 0o644); err != nil {
		t.Fatal(err)
	}
	rep = magpie(t.TempDir(), "analyze", "-k", filepath.Join(shared, "k.yaml"))
	if _, err := os.Stat(filepath.Join(shared, "ran")); err != nil || rep.Analyses[0].Correctness.State != report.StageSuccess {
		t.Errorf("%v, %+v", err, rep.Analyses)
	}
	if _, err := os.Stat(filepath.Join(rep.Workspace, "analyze_report.json")); err != nil {
		t.Error(err)
	}
}

func TestAnalysesNameTheirTargets(t *testing.T) {
	c := sharedCluster(t)
	p := newProject(t, c, setup{})
	p.configure(`
kernel: {id: k, type: cpu, testcase_command: $CHECK}
targets:
  - {name: sound, accelerator_type: A, env: {CHECK: "true"}}
  - {name: broken, accelerator_type: B, env: {CHECK: "false"}}
`)
	var got []string
	for _, a := range p.launch("analyze", "--format", "json", "-o", t.TempDir(), "--ray-address", c.Address).wantExit(1).report.Analyses {
		got = append(got, a.Target+":"+string(a.Correctness.State))
	}
	if want := []string{"sound:SUCCESS", "broken:FAILED"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
