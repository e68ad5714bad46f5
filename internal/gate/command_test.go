package gate

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/org/magpie-action/internal/testkit"
)

func TestShellLine(t *testing.T) {
	args := []string{"magpie", "--seed", "7", "a*b", "", "MS=10", "FLAGS=-O2 -g", "15%", RayAddressWord}
	const want = `magpie --seed 7 'a*b' '' MS=10 FLAGS='-O2 -g' 15% "$RAY_ADDRESS"`
	if got := shellLine(args); got != want {
		t.Errorf("got %s", got)
	}
}

func TestShellReadsBackTheArguments(t *testing.T) {
	args := []string{"it's", `"$HOME"`, "`id`", "A=~", "A=b:~/c", "A=", "=", "a b=c", "A=B=$C", "{a,b}", "#", "done", `\`, "two\nlines", "é\xff"}
	line := shellLine(append([]string{"printf", `%s\0`}, args...))
	out, err := exec.Command(testkit.Tool(t, "bash"), "-c", line).Output()
	if want := strings.Join(args, "\x00") + "\x00"; err != nil || string(out) != want || strings.Contains(line, "\n") {
		t.Errorf("%s printed %q: %v", line, out, err)
	}
}
