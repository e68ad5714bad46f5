// Package cli is the command line. Each command has a file in which flags fill
// an options struct and a function does the work. Errors become exit statuses
// in one place, [Main].
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/org/magpie-action/internal/gate"
	"github.com/org/magpie-action/internal/plain"
	"github.com/org/magpie-action/internal/version"
)

// An exitStatus ends a command that has already said all there is to say.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

// Main runs the command in os.Args and returns its exit status.
func Main() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()

	root := newRoot()
	// Cobra's own errors are untyped. They are the ones that come before a
	// command starts.
	started := false
	root.PersistentPreRun = func(*cobra.Command, []string) { started = true }
	cmd, err := root.ExecuteContextC(ctx)
	if err != nil && !started {
		fmt.Fprintf(os.Stderr, "magpie: %s\nSee '%s --help'.\n", plain.Block(err.Error()), cmd.CommandPath())
		return gate.ExitUsage
	}
	return exit(os.Stderr, err)
}

func exit(stderr io.Writer, err error) int {
	var status exitStatus
	switch {
	case err == nil:
		return 0
	case errors.As(err, &status):
		return int(status)
	case errors.Is(err, context.Canceled):
		fmt.Fprintln(stderr, "magpie: interrupted")
	default:
		fmt.Fprintln(stderr, "magpie:", plain.Block(err.Error()))
	}
	return gate.ExitStatus(nil, err)
}

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:   "magpie",
		Short: "Find out whether a change made a kernel wrong or slower",
		Long: `Magpie builds a change and its base on one machine, checks both, and measures
them in turn until it knows whether a kernel got slower.

Exit status: 0 passed, 1 blocked by the change, 2 bad usage or config, 3 the
machinery failed.`,
		Version:       version.String(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.AddCommand(
		newCompareCommand(),
		newCalibrateCommand(),
		newInitCommand(),
		newValidateCommand(),
		newParseCommand(),
		newActionCommand(),
		newWorkerCommand(),
	)
	return root
}
