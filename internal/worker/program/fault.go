package program

import (
	"bytes"
	"fmt"
	"regexp"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/org/magpie-action/internal/plain"
	"github.com/org/magpie-action/internal/worker/proc"
)

// A Fault is a failure of the code under test, as against one of the machinery.
type Fault struct {
	Reason string
	Log    string // the last lines of output
	Hung   bool
	// NotFound means that a program which the command names does not exist.
	NotFound bool
}

func (f *Fault) Error() string {
	return strings.TrimSpace(f.Reason + "\n" + f.Log)
}

const (
	logLines = 20
	logBytes = 4 << 10
	// shellSignal is what sh adds to a signal's number to make an exit status.
	shellSignal   = 128
	shellNotFound = 127
)

// judge returns nil for a step that succeeded.
func (p *Program) judge(r *proc.Result) *Fault {
	var reason string
	switch sig := fatalSignal(r.Status); {
	case r.TimedOut:
		reason = fmt.Sprintf("hung: %s did not finish in %s; raise %s if it needs longer", p.Key, short(p.Timeout), p.TimeoutKey)
	case r.Overflow:
		reason = fmt.Sprintf("%s printed more than the limit of %d MiB; send its logs to a file", p.Key, p.Keep>>20)
	case sig != 0:
		reason = fmt.Sprintf("crashed: %s was killed by %s (%v)", p.Key, unix.SignalName(sig), sig)
	case r.Status.ExitStatus() == shellNotFound && p.Meaning == "wrong answer": // it gave none
		reason = fmt.Sprintf("%s exited with status %d: a program or library that it needs is not found", p.Key, shellNotFound)
	case !r.OK():
		reason = fmt.Sprintf("%s: %s exited with status %d", p.Meaning, p.Key, r.Status.ExitStatus())
	default:
		line, found := matchingLine(p.FailPattern, r.Stdout, r.Stderr)
		if !found {
			return nil
		}
		reason = fmt.Sprintf("wrong answer: %s printed %q, which matches fail_pattern", p.Key, line)
	}
	return &Fault{Reason: reason, Log: p.Log(), Hung: r.TimedOut, NotFound: r.Status.ExitStatus() == shellNotFound}
}

// fatalSignal also reads the statuses by which a shell reports a crash.
func fatalSignal(status syscall.WaitStatus) syscall.Signal {
	if status.Signaled() {
		return status.Signal()
	}
	switch sig := syscall.Signal(status.ExitStatus() - shellSignal); sig {
	case syscall.SIGSEGV, syscall.SIGABRT, syscall.SIGBUS, syscall.SIGFPE, syscall.SIGILL, syscall.SIGKILL:
		return sig
	}
	return 0
}

// matchingLine looks at each stream as it is, and then without its colours.
func matchingLine(pattern *regexp.Regexp, streams ...[]byte) (line string, found bool) {
	if pattern == nil {
		return "", false
	}
	for _, text := range streams {
		at := pattern.FindIndex(text)
		if at == nil && bytes.ContainsAny(text, "\x1b\r") {
			text = []byte(plain.Block(string(text)))
			at = pattern.FindIndex(text)
		}
		if at != nil {
			const around = 80
			from := max(bytes.LastIndexByte(text[:at[0]], '\n')+1, at[0]-around)
			rest, _, _ := bytes.Cut(text[from:min(len(text), at[0]+2*around)], []byte("\n"))
			return plain.Line(string(rest)), true
		}
	}
	return "", false
}

// Log returns the last lines of the latest run, fit for a report.
func (p *Program) Log() string { return LastLines(p.tail) }

// LastLines returns the end of some output, fit for a report.
func LastLines(output []byte) string {
	lines := strings.Split(plain.Block(string(output)), "\n")
	return plain.Tail(strings.Join(lines[max(0, len(lines)-logLines):], "\n"), logBytes)
}

// short writes ten minutes as 10m, the way a config would.
func short(d time.Duration) string {
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(d.String())
}
