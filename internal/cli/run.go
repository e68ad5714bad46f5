package cli

import (
	"context"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/org/magpie-action/internal/config"
	"github.com/org/magpie-action/internal/gate"
	"github.com/org/magpie-action/internal/usage"
	"github.com/org/magpie-action/report"
)

// runOptions holds the flags of every command that runs kernels.
type runOptions struct {
	request   gate.Request
	output    outputOptions
	framework string
	threshold string
	seed      int64
}

func (o *runOptions) addFlags(cmd *cobra.Command) {
	f := cmd.Flags()
	f.StringVarP(&o.request.Config, "kernel-config", "k", "", "the kernel `file` (default: magpie.yaml)")
	f.StringVarP(&o.framework, "config", "c", "", "AMD Magpie's framework `file`, for its scheduler and ray_config")
	f.StringSliceVar(&o.request.Kernels, "kernel", nil, "consider only kernels whose id matches this `glob`; may be repeated")
	f.StringVar(&o.threshold, "threshold", "", "the slowdown that blocks, a `percentage` such as 3% (default: gate.threshold)")
	f.Int64Var(&o.seed, "seed", 0, "draw the order of the pairs from this `number` (default: a random one)")
	f.StringVarP(&o.request.Where.Environment, "environment", "e", "", "run kernels in this `place`: local or ray")
	f.StringVar(&o.request.Where.RayAddress, "ray-address", "", "run on the Ray cluster at this `address`, such as http://head:8265")
	o.output.addFlags(cmd)
}

// complete checks the flags and fills in the rest of the request.
func (o *runOptions) complete(cmd *cobra.Command) (err error) {
	o.request.Dir = "."
	o.request.Where.Environment = strings.ToLower(o.request.Where.Environment)
	if cmd.Flags().Changed("seed") {
		o.request.Seed = &o.seed
	}
	if o.threshold != "" {
		if o.request.Threshold, err = config.ParsePercent(o.threshold); err != nil {
			return usage.Errorf("--threshold: %w", err)
		}
	}
	if o.framework != "" {
		data, err := os.ReadFile(o.framework)
		if err != nil {
			return usage.Errorf("--config: %w", err)
		}
		if o.request.Framework, err = config.ParseFramework(o.framework, data); err != nil {
			return err
		}
	}
	return o.output.complete()
}

// run carries out the request with live progress, and shows its report.
func (o *runOptions) run(cmd *cobra.Command, do func(context.Context, gate.Request) (*report.Report, error)) error {
	progress := newProgress(cmd.ErrOrStderr())
	o.request.Progress = progress.show
	rep, err := do(cmd.Context(), o.request)
	progress.clear()
	if err != nil {
		return err
	}
	return o.output.show(cmd, rep)
}
