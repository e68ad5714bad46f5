package mcp

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/org/magpie-action/internal/read/trace"
)

type gapArgs struct {
	TraceDir     string   `json:"trace_dir" jsonschema:"a folder of PyTorch profiler traces, a benchmark's workspace, or one trace"`
	BaseTraceDir string   `json:"base_trace_dir,omitempty" jsonschema:"earlier traces, to also list the kernels whose time moved most since"`
	StartPct     float64  `json:"start_pct,omitempty" jsonschema:"leave out what ends before this percentage of each trace"`
	EndPct       float64  `json:"end_pct,omitempty" jsonschema:"leave out what starts after this percentage of each trace"`
	TopK         int      `json:"top_k,omitempty" jsonschema:"how many kernels to list"`
	MinDuration  float64  `json:"min_duration_us,omitempty" jsonschema:"leave out shorter events"`
	Categories   []string `json:"categories,omitzero" jsonschema:"count events whose category contains one of these; [] counts all"`
	Ignore       []string `json:"ignore_categories,omitzero" jsonschema:"leave out events whose category contains one of these"`
	OutputDir    string   `json:"output_dir,omitempty" jsonschema:"where the gap_analysis folder goes; by default beside the folder of traces"`
	Clamp        bool     `json:"generate_clamped_traces,omitempty" jsonschema:"also write copies of the traces, cut down to the window"`
}

// A gapResult lists the kernels that took longest. Times are microseconds.
type gapResult struct {
	NumRanks  int            `json:"num_ranks"`
	Total     float64        `json:"total_duration_us"`
	Top       []trace.Kernel `json:"top_kernels"`
	OutputDir string         `json:"output_dir"`
	CSV       string         `json:"csv_file"`
	RankCSVs  []string       `json:"rank_csv_files,omitzero"`
	Clamped   []string       `json:"clamped_trace_files,omitzero"`
	Errors    []string       `json:"errors"`
	// BaseTotal and Moved are set when there are earlier traces.
	BaseTotal *float64     `json:"base_total_duration_us,omitzero"`
	Moved     []trace.Move `json:"moved,omitzero"`
}

func addGapTool(s *mcp.Server) {
	o := trace.DefaultOptions()
	addTool(s, &mcp.Tool{
		Name:        "gap_analysis",
		Description: "List the GPU kernels that took longest in existing PyTorch profiler traces, added up over ranks, and write the table as CSV. Times are microseconds.",
	}, gapArgs{EndPct: o.EndPct, TopK: o.TopK, Categories: o.Categories, Ignore: o.Ignore}, gapAnalysis)
}

func gapAnalysis(ctx context.Context, c *call, args gapArgs) (result, error) {
	c.progress(ctx, "reading the traces")
	r, err := trace.Compare(ctx, args.BaseTraceDir, args.TraceDir, trace.Options{
		StartPct: args.StartPct, EndPct: args.EndPct, TopK: args.TopK, MinDuration: args.MinDuration, Categories: args.Categories, Ignore: args.Ignore,
	})
	if err != nil {
		return nil, err
	}
	perRank := r.NumRanks > 1
	if err := r.WriteCSV(filepath.Join(cmp.Or(args.OutputDir, filepath.Join(trace.Folder(args.TraceDir), "..")), "gap_analysis"), perRank); err != nil {
		return nil, fmt.Errorf("writing the table: %w; choose another output_dir", err)
	}
	c.warnings = r.Warnings
	gap := gapResult{
		NumRanks: r.NumRanks, Total: r.Total, Top: r.Top, OutputDir: r.OutputDir, CSV: r.CSVPath,
		Errors: r.Errors, BaseTotal: r.BaseTotal, Moved: r.Moved,
	}
	if perRank {
		for _, rank := range r.Ranks {
			gap.RankCSVs = append(gap.RankCSVs, r.RankCSV(rank))
		}
	}
	if args.Clamp {
		c.progress(ctx, "writing the clamped traces")
		err = r.WriteClamped(ctx, args.TraceDir, r.OutputDir)
		gap.Clamped = r.Clamped
	}
	if len(r.Errors) > 0 {
		err = cmp.Or(err, fmt.Errorf("the table leaves out %s", r.Errors[0]))
	}
	return result{gap}, err
}
