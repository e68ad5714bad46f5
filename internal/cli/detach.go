package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/org/magpie-action/internal/cli/detach"
	"github.com/org/magpie-action/internal/gate"
	"github.com/org/magpie-action/internal/worker"
)

// runDetached is both halves of --detach: the process that the user started,
// which prints the id, and its copy in the background, which does the work.
func (o *runOptions) runDetached(cmd *cobra.Command, do gateFunc) error {
	if !detach.IsDetached() {
		t, err := detach.Detach(cmd.Context())
		if err != nil {
			return err
		}
		if o.output.format == "json" {
			return writeJSON(cmd.OutOrStdout(), t.Record)
		}
		fmt.Fprintln(cmd.OutOrStdout(), t.ID)
		fmt.Fprintln(cmd.ErrOrStderr(), "For its report: magpie task result --wait", t.ID)
		return nil
	}

	w, err := detach.Begin(cmd.Name())
	if err != nil {
		return err
	}
	progress := newProgress(w.Log)
	o.request.Progress = func(e worker.Event) {
		progress.show(e)
		w.Progress(string(e.Stage) + " " + e.Text)
	}
	rep, err := do(cmd.Context(), o.request)
	var saveErr error
	if err == nil && o.output.dir != "" {
		if saveErr = gate.Save(rep, o.output.dir); saveErr != nil {
			fmt.Fprintln(w.Log, saveErr)
		}
	}
	return errors.Join(saveErr, w.End(rep, err))
}
