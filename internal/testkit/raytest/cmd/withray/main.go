// Withray runs a command beside a Ray cluster that it starts and stops.
//
//	withray COMMAND [ARG...]
//
// The cluster has a head with no CPUs and two workers. The command finds its
// dashboard in $RAY_ADDRESS and its token in $RAY_AUTH_TOKEN. Where the machine
// allows, the command has no network but loopback, so build it beforehand.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/org/magpie-action/internal/testkit/raytest"
)

func main() {
	raytest.Isolate()
	if len(os.Args) < 2 {
		fmt.Fprintln(os.Stderr, "usage: withray COMMAND [ARG...]")
		os.Exit(2)
	}
	err := run(os.Args[1], os.Args[2:])
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.Exited() {
		os.Exit(exit.ExitCode())
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "withray:", err)
		os.Exit(3)
	}
}

func run(name string, args []string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	fmt.Fprintf(os.Stderr, "Starting Ray %s on this machine: a head and two workers.\n", raytest.Version())
	cluster, err := raytest.Start(ctx, raytest.Standard())
	if err != nil {
		return err
	}
	defer cluster.Stop()

	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	cmd.WaitDelay = 30 * time.Second
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	cmd.Env = slices.Concat(os.Environ(), cluster.AuthEnv(), []string{
		"RAY_ADDRESS=" + cluster.Address, "RAY_API_SERVER_ADDRESS=" + cluster.Address,
	})
	return cmd.Run()
}
