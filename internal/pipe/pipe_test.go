package pipe

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/org/magpie-action/internal/transport"
	"github.com/org/magpie-action/internal/tree"
	"github.com/org/magpie-action/internal/usage"
	"github.com/org/magpie-action/internal/version"
	"github.com/org/magpie-action/internal/worker"
	"github.com/org/magpie-action/report"
)

// With the arguments "worker RELEASE", this program is a worker of that release.
func TestMain(m *testing.M) {
	if len(os.Args) == 3 && os.Args[1] == "worker" {
		version.Version = os.Args[2]
		if err := Work(context.Background(), os.Stdin, os.Stdout); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		return
	}
	version.Version = "v1.2.0"
	m.Run()
}

// execute gives the command a task that any worker fails at once, naming its mode.
func execute(t *testing.T, command ...string) error {
	t.Setenv("MAGPIE_CACHE_DIR", t.TempDir())
	_, err := Process{
		Command: func(ctx context.Context) (*exec.Cmd, error) {
			return exec.CommandContext(ctx, command[0], command[1:]...), nil
		},
		CleanUp: func(int) {},
		Remedy:  "the remedy",
	}.Execute(t.Context(), &worker.Task{Mode: "no-such-mode"}, tree.Empty{}, func(worker.Event) {})
	return err
}

func TestWorkerOfTheSameReleaseGetsTheTask(t *testing.T) {
	if err := execute(t, os.Args[0], "worker", "v1.2.0"); err == nil || !strings.Contains(err.Error(), "no-such-mode") {
		t.Errorf("got %v", err)
	}
}

func TestWorkerOfAnotherReleaseIsRefused(t *testing.T) {
	const want = "the worker is magpie v1.3.0, and the driver is magpie v1.2.0: the remedy"
	if err := execute(t, os.Args[0], "worker", "v1.3.0"); !usage.Is(err) || err.Error() != want {
		t.Errorf("got %v", err)
	}
}

func TestWorkerOfTheFirstReleaseNeverGetsTheTask(t *testing.T) {
	// The answer is the one that the first release gives to a stamp.
	const script = `trap '' TERM; read -r line
echo '{"Outcome":{"Error":"this worker does not know the mode \"\": it is older than the driver"}}'
{ echo "$line"; cat; } >"$0"`
	input := filepath.Join(t.TempDir(), "input")
	err := execute(t, "sh", "-c", script, input)
	if !usage.Is(err) || !strings.Contains(err.Error(), "an earlier release") || !strings.HasSuffix(err.Error(), "v1.2.0: the remedy") {
		t.Errorf("got %v", err)
	}
	if sent, _ := os.ReadFile(input); !bytes.Contains(sent, []byte("Format")) || bytes.Contains(sent, []byte("Mode")) {
		t.Errorf("the worker was sent %s", sent)
	}
}

func TestDriverOfTheFirstReleaseIsRefused(t *testing.T) {
	var out bytes.Buffer
	if err := Work(t.Context(), strings.NewReader(`{"Mode":"compare"}`+"\n"), &out); err != nil {
		t.Fatal(err)
	}
	var m struct{ Outcome transport.Outcome } // all that such a driver reads of it
	if err := json.Unmarshal(out.Bytes(), &m); err != nil {
		t.Fatal(err)
	}
	if _, err := m.Outcome.Unpack(); !usage.Is(err) || !strings.Contains(err.Error(), "the worker is magpie v1.2.0, and the driver is an earlier release") {
		t.Errorf("got %v", err)
	}
}

func TestWorkerThatDiesIsQuoted(t *testing.T) {
	err := execute(t, "sh", "-c", "echo out of luck >&2; exit 9")
	if !errors.Is(err, ErrWorkerGone) || !strings.HasSuffix(err.Error(), "(exit status 9) out of luck") {
		t.Errorf("got %v", err)
	}
}

func TestCasesArriveWholeAndInOrder(t *testing.T) {
	const count = 2*casesPerMessage + 1
	var rep report.Report
	for i := range count {
		rep.Cases = append(rep.Cases, report.Case{Name: fmt.Sprint(i)})
	}
	var stream bytes.Buffer
	if err := (&driverConn{out: json.NewEncoder(&stream)}).sendOutcome(transport.Outcome{Report: &rep}); err != nil {
		t.Fatal(err)
	}
	outcome, err := newWorkerConn(&stream, io.Discard).run(t.Context(), &worker.Task{}, tree.Empty{}, nil)
	if err != nil || len(outcome.Report.Cases) != count {
		t.Fatalf("got %+v, %v", outcome, err)
	}
	for i, c := range outcome.Report.Cases {
		if c.Name != fmt.Sprint(i) {
			t.Fatalf("case %d is %s", i, c.Name)
		}
	}
}
