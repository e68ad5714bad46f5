package mcp

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/org/magpie-action/internal/cli/detach"
	"github.com/org/magpie-action/internal/plain"
	"github.com/org/magpie-action/report"
)

// A child is one of this program's commands that ends in a report.
type child struct {
	args []string
	dir  string // empty for the server's own
	// config, if there is one, is written to a file that follows configFlag.
	config     object
	configFlag string
	detach     bool
	// onProgress is called for each line of progress.
	onProgress func()
}

// flag adds a flag, unless its value is empty. Joined to its flag, a value can
// start with a dash.
func (ch *child) flag(name, value string) {
	if value != "" {
		ch.args = append(ch.args, name+"="+value)
	}
}

// run returns the child's result or, if it is detached, its task.
func (c *call) run(ctx context.Context, ch child) (object, error) {
	ch.onProgress = func() {}
	if ch.config != nil {
		dir, err := os.MkdirTemp("", "magpie-mcp-")
		if err != nil {
			return nil, err
		}
		// The file has been read by the first progress, and may hold secrets.
		ch.onProgress = sync.OnceFunc(func() { _ = os.RemoveAll(dir) })
		defer ch.onProgress()
		path := filepath.Join(dir, configName)
		if err := os.WriteFile(path, encode(ch.config), 0o600); err != nil {
			return nil, err
		}
		ch.flag(ch.configFlag, path)
	}
	if ch.flag("--format", "json"); ch.detach {
		ch.args = append(ch.args, "--detach")
	}
	stdout, err := c.execute(ctx, ch)
	if ch.detach {
		return detached(ctx, stdout, err)
	}
	if ctx.Err() != nil {
		return nil, errors.New("the run was cancelled")
	}
	// The exit status of a run that has a report only repeats its verdict.
	rep, readErr := report.Read(bytes.NewReader(stdout))
	if readErr != nil {
		return nil, cmp.Or(err, readErr)
	}
	return resultOf(rep)
}

func detached(ctx context.Context, stdout []byte, err error) (object, error) {
	var record detach.Record
	if jsonErr := json.Unmarshal(stdout, &record); jsonErr != nil {
		return nil, cmp.Or(err, jsonErr)
	}
	t, err := detach.Open(record.ID)
	if err != nil {
		return nil, err
	}
	if ctx.Err() != nil { // nobody will learn its id
		return nil, errors.Join(ctx.Err(), t.Cancel(context.WithoutCancel(ctx)))
	}
	return statusOf(t), nil
}

// stopPatience is long enough for a child to stop a server or a Ray job.
const stopPatience = 3 * time.Minute

// execute's error is what the child had to say for itself.
func (c *call) execute(ctx context.Context, ch child) (stdout []byte, err error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	stderr, toStderr := io.Pipe()
	cmd := exec.CommandContext(ctx, self, ch.args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = ch.dir, &out, toStderr
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay, cmd.SysProcAttr = stopPatience, stopWithParent()
	ended := make(chan error, 1)
	go func() {
		runtime.LockOSThread() // the parent that stopWithParent watches is a thread
		defer runtime.UnlockOSThread()
		ended <- cmd.Run()
		toStderr.Close()
	}()
	said := c.follow(ctx, stderr, ch.onProgress)
	if err = <-ended; err != nil {
		err = errors.New(cmp.Or(said, fmt.Sprintf("magpie %s: %v", ch.args[0], err)))
	}
	return out.Bytes(), err
}

var progressLine = regexp.MustCompile(`^ *\d+\.\ds  `)

// follow passes on a child's progress and warnings, and returns its other words.
func (c *call) follow(ctx context.Context, stderr io.Reader, onProgress func()) (said string) {
	lines := bufio.NewScanner(stderr)
	lines.Buffer(nil, 16<<20)
	for lines.Scan() {
		line := withoutConfig(lines.Text())
		if stamp := progressLine.FindString(line); stamp != "" {
			onProgress()
			c.progress(ctx, strings.Join(strings.Fields(line[len(stamp):]), " "))
		} else if warning, ok := strings.CutPrefix(strings.TrimPrefix(line, "magpie: "), "warning: "); ok {
			c.warnings = append(c.warnings, warning)
		} else {
			said = plain.Tail(said+strings.TrimPrefix(line, "magpie: ")+"\n", maxResultBytes)
		}
	}
	_, _ = io.Copy(io.Discard, stderr)
	return strings.TrimSpace(said)
}

const configName = "mcp-arguments.yaml"

var configPlace = regexp.MustCompile(`\S*` + regexp.QuoteMeta(configName) + `(:\d+)*: `)

// withoutConfig drops the name of a file that the agent never saw.
func withoutConfig(message string) string { return configPlace.ReplaceAllString(message, "") }
