package cli

import "github.com/spf13/cobra"

func newBisectCommand() *cobra.Command { return &cobra.Command{Use: "bisect"} }
