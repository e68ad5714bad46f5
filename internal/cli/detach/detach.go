package detach

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/org/magpie-action/internal/gate"
	"github.com/org/magpie-action/internal/usage"
	"github.com/org/magpie-action/report"
)

// childVar tells a process that it is the background copy that [Detach] started.
const childVar = "MAGPIE_DETACHED"

// idFD is the pipe on which that copy sends its task's id.
const idFD = 3

// Detach starts this program again, with the same arguments, in a session of
// its own. It returns once that copy has called [Worker.Progress] or ended, so
// that the working tree has been read and bad usage has been found.
func Detach(ctx context.Context) (*Task, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer r.Close()
	cmd := exec.Command(self, os.Args[1:]...)
	cmd.Env = append(os.Environ(), childVar+"=1")
	cmd.ExtraFiles = []*os.File{w}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := errors.Join(cmd.Start(), w.Close()); err != nil {
		return nil, fmt.Errorf("starting the task: %w", err)
	}

	stop := context.AfterFunc(ctx, func() { _ = cmd.Process.Signal(syscall.SIGTERM) })
	answer, err := io.ReadAll(r)
	if !stop() {
		return nil, ctx.Err()
	}
	t, openErr := Open(string(answer))
	if err != nil || openErr != nil {
		return nil, fmt.Errorf("the task did not start: %s", answer)
	}
	if t.State == Refused {
		return nil, errors.Join(usage.Errorf("%s", t.Summary), os.RemoveAll(t.folder))
	}
	return t, nil
}

// IsDetached reports whether [Detach] started this process.
func IsDetached() bool { return os.Getenv(childVar) != "" }

// A Worker is the background process's hold on its task.
type Worker struct {
	// Log takes the task's progress.
	Log *os.File

	task   *Task
	lock   *os.File
	parent *os.File // nil once it has been answered
}

// Begin makes the task of a process that [Detach] started.
func Begin(mode string) (*Worker, error) {
	os.Unsetenv(childVar)
	syscall.CloseOnExec(idFD)
	w := &Worker{parent: os.NewFile(idFD, "id")}
	if err := w.begin(mode); err != nil {
		fmt.Fprint(w.parent, err)
		return nil, err
	}
	return w, nil
}

func (w *Worker) begin(mode string) (err error) {
	if w.task, err = create(mode); err != nil {
		return err
	}
	if w.lock, err = os.Create(filepath.Join(w.task.folder, lockFile)); err != nil {
		return err
	}
	if err = syscall.Flock(int(w.lock.Fd()), syscall.LOCK_EX); err != nil {
		return err
	}
	if w.Log, err = os.Create(w.task.LogPath()); err != nil {
		return err
	}
	w.task.PID = os.Getpid()
	return w.task.save()
}

// Progress records what the task is doing.
func (w *Worker) Progress(summary string) {
	w.task.Summary = summary
	_ = w.task.save() // the last record is the one that matters
	w.answer()
}

func (w *Worker) answer() {
	if w.parent != nil {
		fmt.Fprint(w.parent, w.task.ID)
		_ = w.parent.Close()
		w.parent = nil
	}
}

// End records what the gate returned.
func (w *Worker) End(rep *report.Report, err error) error {
	defer w.lock.Close()
	defer w.answer()
	t := w.task
	if err == nil {
		err = gate.Save(rep, t.folder)
	}
	switch {
	case err == nil:
		t.State, t.Verdict, t.Summary = Finished, rep.Verdict, rep.Headline()
	case usage.Is(err):
		t.State, t.Summary = Refused, err.Error()
	case errors.Is(err, context.Canceled):
		t.State, t.Summary = Cancelled, "it was cancelled"
	default:
		t.State, t.Summary = Lost, "its report could not be saved: "+err.Error()
	}
	t.Ended, t.PID = time.Now().UTC().Truncate(time.Second), 0
	return errors.Join(t.save(), w.Log.Close())
}
