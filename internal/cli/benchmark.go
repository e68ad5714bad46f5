package cli

import "github.com/spf13/cobra"

func newBenchmarkCommand() *cobra.Command { return &cobra.Command{Use: "benchmark"} }
