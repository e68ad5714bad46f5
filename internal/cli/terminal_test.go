package cli_test

import (
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/creack/pty"

	"github.com/org/magpie-action/internal/testkit"
)

func TestTerminal(t *testing.T) {
	repo := testkit.NewRepo(t)
	repo.Commit(map[string]string{
		"magpie.yaml": "kernel: {id: k, type: cpu, bench_command: cat result.json}",
		"result.json": `[{"name": "\u001b]0;title\u0007fwd", "unit": "ms", "value": 1}]`,
	})
	repo.Write(map[string]string{"result.json": `[{"name": "\u001b]0;title\u0007fwd", "unit": "ms", "value": 2}]`})
	screen := func(env ...string) string {
		cmd := exec.Command(testkit.Magpie(t), "compare")
		cmd.Dir = repo.Dir
		cmd.Env = append([]string{"TERM=xterm", "PATH=" + os.Getenv("PATH"), "MAGPIE_CACHE_DIR=" + t.TempDir()}, env...)
		tty, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 24, Cols: 100})
		if err != nil {
			t.Fatal(err)
		}
		defer tty.Close()
		out, _ := io.ReadAll(tty) // a closed terminal reads as an error
		if _ = cmd.Wait(); cmd.ProcessState.ExitCode() != 1 {
			t.Fatalf("%v:\n%s", cmd.ProcessState, out)
		}
		return string(out)
	}

	const red, erase = "31m", "\r\x1b[K"
	if got := screen(); !strings.Contains(got, red) || !strings.Contains(got, "check    k"+erase) || strings.Contains(got, "\x1b]0;") {
		t.Errorf("want colour, a status line that is erased, and no escape from the benchmark:\n%q", got)
	}
	if got := screen("NO_COLOR=1"); strings.Contains(got, red) {
		t.Errorf("coloured despite NO_COLOR:\n%q", got)
	}
}
