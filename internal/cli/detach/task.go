// Package detach keeps the records of runs that go on in the background.
//
// A task is a folder that holds a record, a log and, in the end, a report. The
// process that does the work holds a lock on the folder for as long as it
// lives, so a later process can tell a running task from one that was killed.
package detach

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/google/renameio/v2"

	"github.com/org/magpie-action/internal/gate"
	"github.com/org/magpie-action/internal/usage"
	"github.com/org/magpie-action/report"
)

// formatVersion is that of a [Record]. Fields are added without changing it.
const formatVersion = 1

// A State says how far a task has got.
type State string

// The states of a task.
const (
	Running   State = "running"
	Finished  State = "finished" // it has a report, with any verdict
	Refused   State = "refused"  // for bad usage or config
	Cancelled State = "cancelled"
	Lost      State = "lost" // its process died without a word
)

// A Record is what is stored of a task.
type Record struct {
	SchemaVersion int            `json:"schema_version"`
	ID            string         `json:"id"`
	State         State          `json:"state"`
	Verdict       report.Verdict `json:"verdict,omitempty"`
	// Summary is the report's headline, the error, or the latest progress.
	Summary string    `json:"summary,omitempty"`
	Mode    string    `json:"mode"`
	Dir     string    `json:"dir"` // where it was started
	Host    string    `json:"host"`
	PID     int       `json:"pid,omitempty"`
	Started time.Time `json:"started"`
	Ended   time.Time `json:"ended,omitzero"`
}

// A Task is a record and its folder.
type Task struct {
	Record
	folder string
}

const (
	recordFile = "task.json"
	logFile    = "log"
	lockFile   = "lock"
)

// StateDirVar names the folder that holds the tasks.
const StateDirVar = "MAGPIE_STATE_DIR"

func top() (string, error) {
	if dir := os.Getenv(StateDirVar); dir != "" {
		return filepath.Join(dir, "tasks"), nil
	}
	if dir := os.Getenv("XDG_STATE_HOME"); dir != "" {
		return filepath.Join(dir, "magpie", "tasks"), nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", usage.Errorf("finding a folder for tasks: %w; set %s", err, StateDirVar)
	}
	return filepath.Join(home, ".local", "state", "magpie", "tasks"), nil
}

func create(mode string) (*Task, error) {
	dir, err := top()
	if err != nil {
		return nil, err
	}
	now := time.Now().UTC().Truncate(time.Second)
	t := &Task{Record: Record{SchemaVersion: formatVersion, State: Running, Mode: mode, Started: now}}
	t.ID = now.Format("20060102-150405-") + strings.ToLower(rand.Text()[:6])
	t.Host, _ = os.Hostname()
	t.Dir, _ = os.Getwd()
	t.folder = filepath.Join(dir, t.ID)
	return t, os.MkdirAll(t.folder, 0o700)
}

// Open returns the task with the given id, as it now is.
func Open(id string) (*Task, error) {
	dir, err := top()
	if err != nil {
		return nil, err
	}
	t := &Task{folder: filepath.Join(dir, filepath.Base(id))}
	if err := t.reload(); errors.Is(err, os.ErrNotExist) {
		return nil, usage.Errorf("there is no task %q in %s: see magpie task list", id, dir)
	} else if err != nil {
		return nil, err
	}
	return t, nil
}

// List returns the tasks, oldest first. Beside them the error names any that
// could not be read.
func List() ([]*Task, error) {
	dir, err := top()
	if err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(dir)
	if errors.Is(err, os.ErrNotExist) {
		return nil, nil
	}
	var tasks []*Task
	for _, e := range entries {
		t := &Task{folder: filepath.Join(dir, e.Name())}
		if failure := t.reload(); failure == nil {
			tasks = append(tasks, t)
		} else if e.IsDir() && !errors.Is(failure, os.ErrNotExist) {
			err = errors.Join(err, failure)
		}
	}
	slices.SortStableFunc(tasks, func(a, b *Task) int { return a.Started.Compare(b.Started) })
	return tasks, err
}

func (t *Task) reload() error {
	// The lock comes first: a task writes its last record before it lets go.
	alive := t.locked()
	path := filepath.Join(t.folder, recordFile)
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	t.Record = Record{}
	if err := json.Unmarshal(data, &t.Record); err != nil {
		return fmt.Errorf("%s is damaged: %w", path, err)
	}
	if t.SchemaVersion > formatVersion {
		return fmt.Errorf("%s was written by a later release of magpie: upgrade to read it", path)
	}
	if t.State == Running && !alive {
		t.State, t.Summary = Lost, "its process was killed, or its machine restarted; see "+t.LogPath()
	}
	return nil
}

func (t *Task) locked() bool {
	f, err := os.Open(filepath.Join(t.folder, lockFile))
	if err != nil {
		return false
	}
	defer f.Close()
	return errors.Is(syscall.Flock(int(f.Fd()), syscall.LOCK_SH|syscall.LOCK_NB), syscall.EWOULDBLOCK)
}

func (t *Task) save() error {
	data, err := json.MarshalIndent(t.Record, "", "  ")
	if err != nil {
		return err
	}
	return renameio.WriteFile(filepath.Join(t.folder, recordFile), append(data, '\n'), 0o600, renameio.WithTempDir(t.folder))
}

// LogPath returns the file that holds the task's progress.
func (t *Task) LogPath() string { return filepath.Join(t.folder, logFile) }

// ReportPath returns the file that holds the report of a task that has finished.
func (t *Task) ReportPath() string { return filepath.Join(t.folder, gate.JSONFile) }

// Wait returns once the task has ended, or with ctx's error.
func (t *Task) Wait(ctx context.Context) error { return t.Follow(ctx, func(string) {}) }

// Follow is [Task.Wait] that passes on each new summary of a running task.
func (t *Task) Follow(ctx context.Context, progress func(summary string)) error {
	for last := ""; t.State == Running; {
		if t.Summary != last && ctx.Err() == nil {
			last = t.Summary
			progress(last)
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(100 * time.Millisecond):
		}
		if err := t.reload(); err != nil {
			return err
		}
	}
	return nil
}

// Cancel stops the task as Ctrl-C would, and waits for it to end.
func (t *Task) Cancel(ctx context.Context) error {
	if t.State != Running {
		return nil
	}
	if host, _ := os.Hostname(); host != t.Host {
		return usage.Errorf("task %s runs on %s: cancel it from there", t.ID, t.Host)
	}
	if t.PID <= 0 {
		return fmt.Errorf("the record of task %s names no process", t.ID)
	}
	if err := syscall.Kill(t.PID, syscall.SIGTERM); err != nil && !errors.Is(err, syscall.ESRCH) {
		return fmt.Errorf("stopping task %s: %w", t.ID, err)
	}
	return t.Wait(ctx)
}

// Report returns the task's report, or else an error of the kind that a run in
// the foreground would have ended with.
func (t *Task) Report() (*report.Report, error) {
	switch t.State {
	case Finished:
	case Running:
		return nil, usage.Errorf("task %s is still running: add --wait to wait for it", t.ID)
	case Refused:
		return nil, usage.Errorf("%s", t.Summary)
	default:
		return nil, fmt.Errorf("task %s has no result: %s", t.ID, t.Summary)
	}
	f, err := os.Open(t.ReportPath())
	if err != nil {
		return nil, err
	}
	defer f.Close()
	rep, err := report.Read(f)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", t.ReportPath(), err)
	}
	if rep.Verdict != t.Verdict {
		return nil, fmt.Errorf("%s: the report is damaged: its verdict is %q, and the task ended with %q", t.ReportPath(), rep.Verdict, t.Verdict)
	}
	rep.Decide()
	return rep, nil
}
