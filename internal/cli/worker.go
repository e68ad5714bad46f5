package cli

import (
	"github.com/spf13/cobra"

	"github.com/org/magpie-action/executor"
)

func newWorkerCommand() *cobra.Command {
	return &cobra.Command{
		Use:                "worker",
		Short:              "Run a task for an executor",
		Hidden:             true,
		DisableFlagParsing: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			return exitStatus(executor.Work(cmd.Context(), args))
		},
	}
}
