package cli

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/org/magpie-action/internal/amd"
	"github.com/org/magpie-action/internal/gate"
	"github.com/org/magpie-action/internal/usage"
	"github.com/org/magpie-action/internal/worker"
	"github.com/org/magpie-action/report"
)

// A workspace is the folder that a run leaves, in AMD Magpie's layout.
type workspace struct {
	parent, name string
	// files returns, by name, what the layout has beside our own reports.
	files   func(*report.Report) (map[string][]byte, error)
	saveErr error
}

// around gives do a workspace, and saves its report there.
func (w *workspace) around(do gateFunc) gateFunc {
	return func(ctx context.Context, req gate.Request) (*report.Report, error) {
		_, absent := os.Stat(w.parent)
		dir, err := amd.Workspace(w.parent, w.name, time.Now())
		if err == nil {
			req.Results, err = filepath.EvalSymlinks(dir)
		}
		if err != nil {
			return nil, usage.Errorf("--output-dir: %w", err)
		}
		rep, err := do(ctx, req)
		if err != nil {
			// Only empty folders go, so the logs of a run that was stopped stay.
			for _, path := range []string{filepath.Join(dir, "logs"), filepath.Join(dir, "performance"), dir} {
				_ = os.Remove(path)
			}
			if absent != nil {
				_ = os.Remove(w.parent)
			}
			return nil, err
		}
		rep.Workspace = dir
		if w.saveErr = w.save(rep); w.saveErr != nil {
			req.Progress(worker.Event{Stage: worker.StageSave, Text: w.saveErr.Error()})
		}
		return rep, nil
	}
}

func (w *workspace) save(rep *report.Report) error {
	files, err := w.files(rep)
	for name, content := range files {
		err = errors.Join(err, gate.SaveFile(filepath.Join(rep.Workspace, name), content))
	}
	// Or else its logs and profiles would be a part of the next working tree that is compared.
	err = errors.Join(err, gate.SaveFile(filepath.Join(rep.Workspace, ".gitignore"), []byte("*\n")))
	return errors.Join(err, gate.Save(rep, rep.Workspace))
}
