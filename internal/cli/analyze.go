package cli

import (
	"github.com/spf13/cobra"

	"github.com/org/magpie-action/internal/gate"
	"github.com/org/magpie-action/internal/usage"
)

func newAnalyzeCommand() *cobra.Command {
	var o runOptions
	var k kernelOptions
	cmd := &cobra.Command{
		Use:   "analyze [FILE...]",
		Short: "Build, check and profile kernels",
		Long: `Analyze builds each kernel, runs its testcase and profiles it. The kernels come
from -k, from FILE and the flags, or from magpie.yaml. Commands run in your own
folders, and need no git repository. Reports, logs and profiles go to a new
folder under --output-dir.`,
		Example: `  magpie analyze
  magpie analyze -k kernel.yaml --no-perf
  magpie analyze add.hip --compile-cmd 'hipcc add.hip -o add' -t ./add`,
		RunE: func(cmd *cobra.Command, files []string) error {
			if o.request.Head != "" && len(files) > 0 {
				return usage.Errorf("--head analyzes a commit by its own config: leave out either it or %s", files[0])
			}
			return k.run(cmd, &o, files, gate.Analyze)
		},
	}
	cmd.Flags().StringVar(&o.request.Head, "head", "", "analyze this `ref` in a folder of its own, and leave your checkout as it is")
	k.addFlags(cmd)
	o.addFlags(cmd)
	cmd.Flags().Lookup("output-dir").Usage = "make the run's workspace in this `folder` (default: results)"
	_ = cmd.Flags().MarkHidden("threshold") // nothing is compared
	return cmd
}
