package cli

import (
	"github.com/spf13/cobra"

	"github.com/org/magpie-action/action"
)

func newActionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "action",
		Short: "Run as a step of a GitHub workflow",
		Long: `Action reads the workflow's event and the step's inputs from the environment,
compares the commits that the event is about, and reports in the step summary,
a check run and a comment. It is what "uses: org/magpie-action" runs.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return exitStatus(action.Run(cmd.Context(), cmd.OutOrStdout()))
		},
	}
}
