package cli

import (
	"github.com/spf13/cobra"

	"github.com/org/magpie-action/internal/cli/mcp"
	"github.com/org/magpie-action/internal/usage"
)

func newMCPCommand() *cobra.Command {
	var transport string
	cmd := &cobra.Command{
		Use:   "mcp",
		Short: "Offer the commands to an agent, over the Model Context Protocol",
		Long: `MCP serves an agent on standard input and output. Its tools are analyze, compare,
benchmark, gap_analysis, hardware_spec, and ray_task_status, _result, _cancel and
_list. They run whatever commands the agent gives them, as you.`,
		Example: `  {"mcpServers": {"magpie": {"command": "magpie", "args": ["mcp"]}}}`,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if transport != "stdio" {
				return usage.Errorf("--transport is %q: only stdio is offered, since whoever reached a port could run any command; for another machine, start magpie mcp through ssh", transport)
			}
			return mcp.Serve(cmd.Context())
		},
	}
	cmd.Flags().StringVar(&transport, "transport", "stdio", "the `transport`: only stdio")
	return cmd
}
