package cli

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/org/magpie-action/internal/environ"
	"github.com/org/magpie-action/internal/gate"
	"github.com/org/magpie-action/internal/usage"
)

type compareOptions struct {
	runOptions
	policy           string
	baseEnv, headEnv []string
}

func newCompareCommand() *cobra.Command {
	var o compareOptions
	cmd := &cobra.Command{
		Use:   "compare",
		Short: "Compare a change's kernels with its base's",
		Long: `Compare builds head and its merge base with --base, checks both, and measures
the kernels that the change touches in random order until each has a verdict.
Your checkout is left as it is.`,
		Example: `  magpie compare --base main
  magpie compare --base v1.4 --head v1.5 --all --format json
  magpie compare --base main --ray-address http://head:8265
  magpie compare --base HEAD --base-env CC=gcc-12 --head-env CC=gcc-14`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := o.complete(cmd); err != nil {
				return err
			}
			return o.run(cmd, gate.Compare)
		},
	}
	f := cmd.Flags()
	f.StringVar(&o.request.Base, "base", "", "the `ref` that the change goes into (default: the default branch)")
	f.StringVar(&o.request.Head, "head", "", "the `ref` of the change (default: the working tree)")
	f.BoolVar(&o.request.ExactBase, "exact-base", false, "run --base itself in place of the merge base")
	f.BoolVar(&o.request.All, "all", false, "run the kernels that the change does not touch, too")
	f.StringVar(&o.policy, "policy", "base", "take the gate's policy from this `side`: base or head")
	f.StringArrayVar(&o.baseEnv, "base-env", nil, "set `NAME=VALUE` for base alone; may be repeated")
	f.StringArrayVar(&o.headEnv, "head-env", nil, "set `NAME=VALUE` for head alone; may be repeated")
	o.addFlags(cmd)
	return cmd
}

func (o *compareOptions) complete(cmd *cobra.Command) (err error) {
	switch strings.ToLower(o.policy) {
	case "base", "target":
	case "head":
		o.request.HeadPolicy = true
	default:
		return usage.Errorf("--policy is %q: use base or head", o.policy)
	}
	if o.request.BaseEnv, err = parseEnv("--base-env", o.baseEnv); err != nil {
		return err
	}
	if o.request.HeadEnv, err = parseEnv("--head-env", o.headEnv); err != nil {
		return err
	}
	return o.runOptions.complete(cmd)
}

func parseEnv(flag string, settings []string) (map[string]string, error) {
	for _, s := range settings {
		if strings.Index(s, "=") < 1 {
			return nil, usage.Errorf("%s is %q: write NAME=VALUE", flag, s)
		}
	}
	return environ.Parse(settings), nil
}
