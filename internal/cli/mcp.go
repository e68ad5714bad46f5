package cli

import "github.com/spf13/cobra"

func newMCPCommand() *cobra.Command { return &cobra.Command{Use: "mcp"} }
