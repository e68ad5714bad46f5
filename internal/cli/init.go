package cli

import (
	"context"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/org/magpie-action/internal/cli/scaffold"
	"github.com/org/magpie-action/internal/git"
	"github.com/org/magpie-action/internal/plain"
)

func newInitCommand() *cobra.Command {
	var printOnly bool
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Write a first magpie.yaml and workflow",
		Long: `Init looks through the repository for benchmarks: CMake targets, Makefiles, Go
benchmarks, pytest-benchmark tests, Triton reports, and .hip and .cu programs.
It writes magpie.yaml and .github/workflows/magpie.yml. It runs nothing that it
finds, and never overwrites a file.`,
		Example: `  magpie init
  magpie init --print`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return runInit(cmd.Context(), cmd.OutOrStdout(), printOnly)
		},
	}
	cmd.Flags().BoolVar(&printOnly, "print", false, "print the config, and write nothing")
	return cmd
}

func runInit(ctx context.Context, stdout io.Writer, printOnly bool) error {
	root, err := projectRoot(ctx)
	if err != nil {
		return err
	}
	plan, err := scaffold.Detect(ctx, root)
	if err != nil {
		return err
	}
	if printOnly {
		_, err := io.WriteString(stdout, plan.Config())
		return err
	}
	outcomes, err := plan.Write(root)
	next := "see what init would have written with 'magpie init --print'."
	for _, o := range outcomes {
		switch {
		case !o.Created:
			fmt.Fprintf(stdout, "Kept %s, which exists already.\n", plain.Line(o.Path))
		case o.Config:
			next = describePlan(stdout, o.Path, plan)
		case plan.NeedsGPU():
			fmt.Fprintf(stdout, "Wrote %s. It needs a Ray cluster with GPUs: set the variable RAY_ADDRESS.\n", o.Path)
		default:
			fmt.Fprintf(stdout, "Wrote %s.\n", o.Path)
		}
	}
	if err == nil {
		fmt.Fprintln(stdout, "\nNext:", next)
	}
	return err
}

// describePlan says what the new config holds, and returns what to do next.
func describePlan(w io.Writer, name string, plan *scaffold.Plan) (next string) {
	if len(plan.Kernels) == 0 {
		fmt.Fprintf(w, "Wrote %s with no kernels, as no benchmark or test was found.\n", name)
		return "fill in the example in " + name + ", then run 'magpie validate'."
	}
	fmt.Fprintf(w, "Wrote %s with %s:\n", name, plain.Count(len(plan.Kernels), "kernel"))
	for _, k := range plan.Kernels {
		fmt.Fprintf(w, "  %s: %s\n", k.ID, plain.Line(k.Origin))
	}
	if plan.Omitted > 0 {
		fmt.Fprintf(w, "  Left out %d more: copy an entry for each one that you want.\n", plan.Omitted)
	}
	return "check the commands in " + name + ", then try them with 'magpie compare --all'."
}

// projectRoot returns the top of the work tree, or else the current folder.
func projectRoot(ctx context.Context) (string, error) {
	repo, err := git.Open(ctx, ".", nil)
	if err != nil {
		return os.Getwd()
	}
	return repo.Root, repo.Close()
}
