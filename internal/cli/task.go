package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/org/magpie-action/internal/cli/detach"
	"github.com/org/magpie-action/internal/plain"
	"github.com/org/magpie-action/internal/usage"
)

func newTaskCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "task",
		Short: "List, follow and cancel the runs started with --detach",
		Example: `  id=$(magpie compare --base main --detach)
  magpie task status $id
  magpie task result --wait $id`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(
		newRecordsCommand("list", "List the tasks, oldest first", cobra.NoArgs, listTasks),
		newRecordsCommand("status ID", "Say how far a task has got", cobra.ExactArgs(1), showTask),
		newRecordsCommand("cancel ID", "Stop a task, and its Ray jobs", cobra.ExactArgs(1), showTask),
		newResultCommand(),
	)
	return cmd
}

func newRecordsCommand(use, short string, args cobra.PositionalArgs, run func(*cobra.Command, []string, bool) error) *cobra.Command {
	var format string
	cmd := &cobra.Command{
		Use: use, Short: short, Args: args,
		RunE: func(cmd *cobra.Command, args []string) error {
			asJSON, err := wantsJSON(format)
			if err != nil {
				return err
			}
			return run(cmd, args, asJSON)
		},
	}
	cmd.Flags().StringVar(&format, "format", "text", "the `format`: text or json")
	return cmd
}

func wantsJSON(format string) (bool, error) {
	if format = strings.ToLower(format); format != "text" && format != "json" {
		return false, usage.Errorf("--format is %q: use text or json", format)
	}
	return format == "json", nil
}

func writeJSON(w io.Writer, v any) error {
	out := json.NewEncoder(w)
	out.SetIndent("", "  ")
	out.SetEscapeHTML(false)
	return out.Encode(v)
}

func listTasks(cmd *cobra.Command, _ []string, asJSON bool) error {
	tasks, err := detach.List()
	records := []detach.Record{}
	table := plain.Table{Columns: []plain.Column{{Title: "id"}, {Title: "state"}, {Title: "started"}, {Title: "folder"}, {Title: "summary"}}}
	for _, t := range tasks {
		records = append(records, t.Record)
		table.Add("", t.ID, string(t.State), t.Started.Local().Format(time.DateTime), t.Dir, plain.Truncate(t.Summary, 80))
	}
	switch {
	case asJSON:
		return errors.Join(err, writeJSON(cmd.OutOrStdout(), records))
	case len(tasks) > 0:
		fmt.Fprint(cmd.OutOrStdout(), table.String())
	case err == nil:
		fmt.Fprintln(cmd.ErrOrStderr(), "There are no tasks. magpie compare --detach starts one.")
	}
	return err
}

func showTask(cmd *cobra.Command, args []string, asJSON bool) error {
	t, err := detach.Open(args[0])
	if err == nil && cmd.Name() == "cancel" {
		err = t.Cancel(cmd.Context())
	}
	switch {
	case err != nil:
		return err
	case asJSON:
		return writeJSON(cmd.OutOrStdout(), t.Record)
	}
	fmt.Fprintf(cmd.OutOrStdout(), "%s: %s\nlog: %s\n", t.State, plain.Block(t.Summary), t.LogPath())
	return nil
}

func newResultCommand() *cobra.Command {
	var output outputOptions
	var wait bool
	cmd := &cobra.Command{
		Use:   "result ID",
		Short: "Show a task's report, and exit with its status",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := output.complete(); err != nil {
				return err
			}
			t, err := detach.Open(args[0])
			if err == nil && wait {
				err = t.Wait(cmd.Context())
			}
			if err != nil {
				return err
			}
			rep, err := t.Report()
			if err != nil {
				return err
			}
			return output.show(cmd, rep)
		},
	}
	cmd.Flags().BoolVar(&wait, "wait", false, "wait for a task that is still running")
	output.addFlags(cmd)
	return cmd
}
