package program

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/org/magpie-action/internal/config"
	"github.com/org/magpie-action/internal/environ"
	"github.com/org/magpie-action/internal/testkit"
)

func newProgram(t *testing.T, steps ...config.Step) *Program {
	dir := t.TempDir()
	// It has no #! line, as sh allows.
	if err := os.WriteFile(filepath.Join(dir, "args"), []byte(`printf '<%s>' "$@"`), 0o755); err != nil {
		t.Fatal(err)
	}
	return &Program{
		Role: Bench, Command: steps, Dir: dir,
		Env:     environ.Env{"PATH": os.Getenv("PATH"), "N": "4", "TWO": "a  b", "STAR": "*", "EMPTY": "", "SEMI": "x;y", "SET": "V=1"},
		Timeout: testkit.Patience, Keep: 1 << 20,
	}
}

func TestALineMeansWhatItWouldInSh(t *testing.T) {
	for _, line := range []string{
		"./args --n=${N} $N $TWO $EMPTY", "./args $STAR", "./args $SEMI", "./args $UNSET x", `./args "$TWO" '$N'`,
		"./args a*", "./args a # comment", "./args 1 && ./args 2", "V=1 ./args x", "./args a\n./args b\n",
		"./args a \\\n  b", "echo -e x", "./args ${UNSET:-d} $((N * 2))", "$SET ./args x", "exit 0",
	} {
		p := newProgram(t, config.Step{Shell: line})
		sh := exec.Command("/bin/sh", "-c", line)
		sh.Dir, sh.Env = p.Dir, p.Env.List()
		want, wantErr := sh.Output()
		if got, err := p.Run(t.Context()); string(got.Stdout) != string(want) || (err == nil) != (wantErr == nil) {
			t.Errorf("%q gave %q, %v; sh gives %q, %v", line, got.Stdout, err, want, wantErr)
		}
	}
}

func TestPlainLineNeedsNoShell(t *testing.T) {
	p := newProgram(t)
	spec, err := p.resolve(config.Step{Shell: "./args --n=${N}"})
	if err != nil || spec.Path != filepath.Join(p.Dir, "args") || spec.Argv[1] != "--n=4" {
		t.Errorf("got %+v, %v", spec, err)
	}
}

func TestSteps(t *testing.T) {
	p := newProgram(t,
		config.Step{Argv: []string{"cp", "args", "built"}},
		config.Step{Argv: []string{"./built", "$TWO", "$STAR", "$UNSET"}},
		config.Step{Shell: "./built end"},
	)
	if out, err := p.Run(t.Context()); string(out.Stdout) != "<a  b><*><$UNSET><end>" {
		t.Errorf("got %q, %v", out.Stdout, err)
	}
}

func TestBothStreamsOfAllStepsAreKeptUpToOneLimit(t *testing.T) {
	p := newProgram(t, config.Step{Shell: "echo a; echo b >&2"}, config.Step{Shell: "echo c; echo d >&2"})
	if out, err := p.Run(t.Context()); string(out.Stdout) != "a\nc\n" || string(out.Stderr) != "b\nd\n" {
		t.Errorf("got %q and %q, %v", out.Stdout, out.Stderr, err)
	}
	p.Keep = 7
	if _, err := p.Run(t.Context()); err == nil || !strings.Contains(err.Error(), "printed more than the limit") {
		t.Errorf("got %v", err)
	}
}

func TestFaults(t *testing.T) {
	for want, step := range map[string]config.Step{
		"did not finish: bench_command exited with status 127\nsh: ": {Shell: "absent"},
		"bench_command: absent is not found":                         {Argv: []string{"absent"}},
		"crashed: bench_command was killed by SIGABRT":               {Shell: "sh -c 'kill -ABRT $$'; exit $?"},
		"status 1\n981\n": {Shell: "seq 1000; false"},
	} {
		p := newProgram(t, step, config.Step{Shell: "touch ran"})
		_, err := p.Run(t.Context())
		if _, ok := errors.AsType[*Fault](err); !ok || !strings.Contains(strings.Replace(err.Error(), "/bin/", "", 1), want) {
			t.Errorf("%v gave %q, want %q", step, err, want)
		}
		if _, err := os.Stat(filepath.Join(p.Dir, "ran")); err == nil {
			t.Errorf("the step after %v ran", step)
		}
	}
}

func TestShort(t *testing.T) {
	for d, want := range map[time.Duration]string{time.Hour: "1h", 90 * time.Minute: "1h30m", 10 * time.Minute: "10m", 70 * time.Second: "1m10s"} {
		if got := short(d); got != want {
			t.Errorf("short(%v) = %s", d, got)
		}
	}
}
