package cli

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/org/magpie-action/internal/cli/doctor"
	"github.com/org/magpie-action/internal/config"
	"github.com/org/magpie-action/internal/gate"
	"github.com/org/magpie-action/internal/plain"
)

type doctorOptions struct {
	placeOptions
	format string
	wait   time.Duration
}

func newDoctorCommand() *cobra.Command {
	var o doctorOptions
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check the cluster and the tools",
		Long: `Doctor checks the cluster's address, credentials, version and nodes, where a job
would be placed, and that a trivial kernel runs there and comes back. Without a
cluster it checks this machine. It uses the working tree's config, if there is one.

It exits with 3 if a check fails.`,
		Example: "  magpie doctor --ray-address http://head:8265",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return o.run(cmd) },
	}
	o.addFlags(cmd)
	cmd.Flags().StringVar(&o.format, "format", "text", "the `format`: text or json")
	cmd.Flags().DurationVar(&o.wait, "wait", 2*time.Minute, "how long to wait for a free node or device")
	return cmd
}

func (o *doctorOptions) run(cmd *cobra.Command) error {
	asJSON, err := wantsJSON(o.format)
	if err == nil {
		err = o.complete()
	}
	if err != nil {
		return err
	}
	file, _, err := workingConfig(cmd.Context(), o.request.Config)
	if err != nil {
		return err
	}
	var findings []doctor.Finding
	var status error
	d := doctor.Doctor{Where: o.request.Where, File: cmp.Or(file, &config.File{}), Framework: o.request.Framework, Patience: o.wait}
	d.Found = func(f doctor.Finding) {
		if findings = append(findings, f); f.Status == doctor.Failed {
			status = exitStatus(gate.ExitError)
		}
		if !asJSON {
			fmt.Fprintf(cmd.OutOrStdout(), "%-7s  %-10s  %s\n", f.Status, f.Check, plain.Line(strings.TrimPrefix(f.Target+": "+f.Detail, ": ")))
		}
	}
	if err := d.Examine(cmd.Context()); err != nil {
		return err
	}
	if asJSON {
		if err := writeJSON(cmd.OutOrStdout(), map[string]any{"checks": findings}); err != nil {
			return err
		}
	}
	return status
}
