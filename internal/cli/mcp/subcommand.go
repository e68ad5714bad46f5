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

// A subcommand is a run of this program, in a child process, that ends in a report.
type subcommand struct {
	args []string
	dir  string // empty for the server's own folder
	// config, if there is one, is written to a file whose path is given to configFlag.
	config     any
	configFlag string
	detach     bool
}

// addFlag adds a flag, unless its value is empty. The two are joined with "=", so
// the value may start with a dash.
func (sub *subcommand) addFlag(name, value string) {
	if value != "" {
		sub.args = append(sub.args, name+"="+value)
	}
}

// run returns the subcommand's result or, if it is detached, its task's status.
func (c *call) run(ctx context.Context, sub subcommand) (result, error) {
	removeConfig := func() {}
	if sub.config != nil {
		dir, err := os.MkdirTemp("", "magpie-mcp-")
		if err != nil {
			return nil, err
		}
		// The file may hold secrets, so it goes at the first line of progress. The
		// subcommand has read it by then.
		removeConfig = sync.OnceFunc(func() { _ = os.RemoveAll(dir) })
		defer removeConfig()
		path := filepath.Join(dir, configName)
		if err := os.WriteFile(path, encode(sub.config), 0o600); err != nil {
			return nil, err
		}
		sub.addFlag(sub.configFlag, path)
	}
	sub.addFlag("--format", "json")
	if sub.detach {
		sub.args = append(sub.args, "--detach")
	}
	stdout, err := c.execute(ctx, sub, removeConfig)
	if sub.detach {
		return startedTask(ctx, stdout, err)
	}
	if ctx.Err() != nil {
		return nil, errors.New("the run was cancelled")
	}
	// The exit status of a run that has a report only repeats its verdict.
	rep, readErr := report.Read(bytes.NewReader(stdout))
	if readErr != nil {
		return nil, cmp.Or(err, readErr)
	}
	return c.resultOf(rep)
}

// startedTask returns the status of the task whose record a detached subcommand
// printed. The error err is that subcommand's.
func startedTask(ctx context.Context, stdout []byte, err error) (result, error) {
	var record detach.Record
	if jsonErr := json.Unmarshal(stdout, &record); jsonErr != nil {
		return nil, cmp.Or(err, jsonErr)
	}
	t, err := detach.Open(record.ID)
	if err != nil {
		return nil, err
	}
	if ctx.Err() != nil { // the client will never learn the task's id
		return nil, errors.Join(ctx.Err(), t.Cancel(context.WithoutCancel(ctx)))
	}
	return result{statusOf(t)}, nil
}

// stopTimeout is long enough for a subcommand to stop a server or a Ray job.
const stopTimeout = 3 * time.Minute

// execute runs the subcommand to its end. If that fails, the error holds what it
// printed on standard error.
func (c *call) execute(ctx context.Context, sub subcommand, onProgress func()) (stdout []byte, err error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	stderr, toStderr := io.Pipe()
	cmd := exec.CommandContext(ctx, self, sub.args...)
	cmd.Dir = sub.dir
	cmd.Stdout, cmd.Stderr = &out, toStderr
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = stopTimeout
	cmd.SysProcAttr = stopWithParent()
	ended := make(chan error, 1)
	go func() {
		runtime.LockOSThread() // the parent that stopWithParent watches is a thread
		defer runtime.UnlockOSThread()
		ended <- cmd.Run()
		toStderr.Close()
	}()
	messages := c.readStderr(ctx, stderr, onProgress)
	if err = <-ended; err != nil {
		err = errors.New(cmp.Or(messages, fmt.Sprintf("magpie %s: %v", sub.args[0], err)))
	}
	return out.Bytes(), err
}

var progressLine = regexp.MustCompile(`^ *\d+\.\ds  `)

// readStderr passes a subcommand's progress and warnings on to the client, and
// returns the end of its other lines.
func (c *call) readStderr(ctx context.Context, stderr io.Reader, onProgress func()) (messages string) {
	lines := bufio.NewScanner(stderr)
	lines.Buffer(nil, 16<<20)
	for lines.Scan() {
		line := withoutConfigName(lines.Text())
		if stamp := progressLine.FindString(line); stamp != "" {
			onProgress()
			c.progress(ctx, strings.Join(strings.Fields(line[len(stamp):]), " "))
		} else if warning, ok := strings.CutPrefix(strings.TrimPrefix(line, "magpie: "), "warning: "); ok {
			c.warn(warning)
		} else {
			messages = plain.Tail(messages+strings.TrimPrefix(line, "magpie: ")+"\n", maxResultBytes)
		}
	}
	_, _ = io.Copy(io.Discard, stderr)
	return strings.TrimSpace(messages)
}

const configName = "mcp-arguments.yaml"

var configPosition = regexp.MustCompile(`\S*` + regexp.QuoteMeta(configName) + `(:\d+)*: `)

// withoutConfigName drops the config file's name and line from a message, since
// the client never saw that file.
func withoutConfigName(message string) string { return configPosition.ReplaceAllString(message, "") }
