package program

import (
	"context"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/org/magpie-action/internal/config"
	"github.com/org/magpie-action/internal/testkit"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.nofailfile", "true")
	_ = flag.Set("rapid.checks", "40")
	os.Exit(m.Run())
}

// An ending is what a shell leaves of a line.
type ending struct {
	stdout string
	status int
}

func runShell(dir, path string, argv ...string) ending {
	ctx, cancel := context.WithTimeout(context.Background(), testkit.Patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, path)
	cmd.Args = argv
	cmd.Dir = dir
	cmd.WaitDelay = testkit.Patience
	out, _ := cmd.Output()
	return ending{string(out), cmd.ProcessState.ExitCode()}
}

// inEveryShell runs the line under each program here that some system has as its sh.
func inEveryShell(t rapid.TB, dir, line string, want ending) {
	t.Helper()
	argv, err := ShellArgv(line)
	if err != nil {
		t.Fatalf("%q %v", line, err)
	}
	for _, name := range []string{"sh", "bash", "busybox"} {
		if path, err := exec.LookPath(name); err == nil {
			if got := runShell(dir, path, argv...); got != want {
				t.Errorf("under %s, %q gave %+v, want %+v", name, line, got, want)
			}
		}
	}
}

func TestALineStopsAtItsFirstFailure(t *testing.T) {
	for line, want := range map[string]ending{
		"false\necho on":    {"", 1},
		"false; echo built": {"", 1},
		"for n in 1 2; do echo $n; [ $n = 2 ]; done": {"1\n", 1},
		"(exit 3) | tee log; echo on":                {"", 3},
		"sh -c 'echo 1; kill -SEGV $$' | tee log":    {"1\n", 139},
		"{ false; echo on; } | cat":                  {"", 1},
		"true | (exit 4) | (exit 5) | cat":           {"", 5},
		"x=$(false | cat); echo on":                  {"", 1},
		"x=`false | cat`; echo on":                   {"", 1},
		"f() { false | cat; echo on; }; f":           {"", 1},
		"false | yes | head -n 1":                    {"y\n", 1},
		"{ false | yes; } | head -n 1":               {"y\n", 1},
		"true | (exit 141)":                          {"", 141},
		"absent | cat":                               {"", 127},
		"false | cat & wait $!":                      {"", 1},
		"cat <<E | false\na\nE\necho on":             {"", 1},
		"set -ux; IFS=1; (exit 13) | cat":            {"", 13},

		"yes | head -n 1; echo on":                         {"y\non\n", 0},
		"yes | cat | head -n 1":                            {"y\n", 0},
		"while :; do echo y; done | head -n 1":             {"y\n", 0},
		"false | cat || echo $?":                           {"1\n", 0},
		"(exit 7) || echo $? | cat":                        {"7\n", 0},
		"! false | cat; echo on":                           {"on\n", 0},
		"if false | cat; then echo a; else echo b; fi":     {"b\n", 0},
		"set +e; { false; echo a; } | cat; false; echo b":  {"a\nb\n", 0},
		"set -- a b; echo $2 | cat; echo $#":               {"b\n2\n", 0},
		"trap 'echo end' EXIT; echo a | cat":               {"a\nend\n", 0},
		"exec 9>&1 8>&1; echo a >&9 | cat; echo b >&8|cat": {"a\nb\n", 0},
		"echo 'a|b' \"c|d\" e\\|f # g | h":                 {"a|b c|d e|f\n", 0},
		"case b in a|b) echo é|cat;; esac":                 {"é\n", 0},
		"cat <<E | tr a b\na $(echo a | cat)\nE\necho on":  {"b b\non\n", 0},
		"cat <<E |\na\nE\ntr a b":                          {"b\n", 0},
		"true | cat <<-'E' # note\n\t$a | b\n\tE":          {"$a | b\n", 0},
		"echo a \\\n  | # note\n  cat \\\n -":              {"a\n", 0},
		"echo a | cat\\\n;echo b|\\\ncat":                  {"a\nb\n", 0},
		">log echo a | cat; <log V=1 cat | cat 2>&1":       {"a\n", 0},
		"v=a; echo \"`echo \\$v | tr a b`\" $((1 | 2))":    {"b 3\n", 0},
		"v=a; echo `echo a | tr \\$v \\`echo b | cat\\``":  {"b\n", 0},
		"echo ${UNSET:-$(echo a | cat)}|cat&&echo b|cat":   {"a\nb\n", 0},

		// A process in the background must not hold the pipeline up.
		"rm -f p; mkfifo p; { (read v <p; :) >/dev/null 2>&1 & } | cat; echo >p; echo on": {"on\n", 0},
	} {
		inEveryShell(t, t.TempDir(), line, want)
	}
}

func TestPipelinesEndAsUnderPipefail(t *testing.T) {
	bash := testkit.Tool(t, "bash")
	dir := t.TempDir()
	var pipeline func(t *rapid.T, depth int) string
	list := func(t *rapid.T, depth int) string {
		line := pipeline(t, depth)
		for _, operator := range rapid.SliceOfN(rapid.SampledFrom([]string{"; ", "\n", " && ", " || "}), 0, 2).Draw(t, "operators") {
			line += operator + pipeline(t, depth)
		}
		return line
	}
	pipeline = func(t *rapid.T, depth int) string {
		line := rapid.SampledFrom([]string{"echo a", "true", "false", "sh -c 'echo b; exit 3'"}).Draw(t, "first")
		if depth > 0 && rapid.Bool().Draw(t, "nested") {
			form := rapid.SampledFrom([]string{"{ @; }", "( @ )", "for i in 1 2; do @; done", "if @; then echo c; fi"}).Draw(t, "form")
			line = strings.Replace(form, "@", list(t, depth-1), 1)
		}
		// Each of these reads to the end, so that no stage meets SIGPIPE.
		filters := rapid.SampledFrom([]string{" | cat", "|tr a x", " |\n grep a", " | sh -c 'cat; exit 4'"})
		return line + strings.Join(rapid.SliceOfN(filters, 0, 2).Draw(t, "filters"), "")
	}
	rapid.Check(t, func(t *rapid.T) {
		line := list(t, 2)
		inEveryShell(t, dir, line, runShell(dir, bash, "bash", "-eo", "pipefail", "-c", line))
	})
}

func TestATraceShowsOnlyTheLinesOwnCommands(t *testing.T) {
	p := newProgram(t, config.Step{Shell: "set -x; true | true"})
	if out, err := p.Run(t.Context()); err != nil || strings.Trim(string(out.Stderr), "+ true\n") != "" {
		t.Errorf("got %q, %v", out.Stderr, err)
	}
}

func TestTimeStaysWithTheFirstStage(t *testing.T) {
	p := newProgram(t, config.Step{Shell: "time -p false | cat"})
	if err := os.WriteFile(filepath.Join(p.Dir, "time"), []byte(`shift; "$@"`), 0o755); err != nil {
		t.Fatal(err)
	}
	p.Env["PATH"] += ":" + p.Dir
	if _, err := p.Run(t.Context()); AsFault(err) == nil || AsFault(err).Status != 1 {
		t.Errorf("got %v", err)
	}
}

func TestAPipelineThatCannotBeParsedDoesNotRun(t *testing.T) {
	for want, line := range map[string]string{
		"bench_command is not valid sh: 1:7:": "false | ",
		"longer than the limit of 128 KiB":    strings.Repeat("(", 1<<20) + "|",
	} {
		if _, err := newProgram(t, config.Step{Shell: line}).Run(t.Context()); AsFault(err) == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
