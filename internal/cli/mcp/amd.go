package mcp

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/org/magpie-action/internal/amd"
	"github.com/org/magpie-action/report"
)

// amdResult returns the keys that AMD's tool of the same name would.
func amdResult(rep *report.Report) (result, error) {
	switch rep.Mode {
	case "analyze":
		return analysisResult(amd.States(rep)), nil
	case "rank":
		return result{amd.Compare(rep)}, nil
	}
	return benchmarkResult(rep)
}

// oneKernel is an analysis of one kernel, which has the fields of Extra beside
// its own.
type oneKernel struct {
	amd.State
	Extra omitted `json:"extra,omitzero"`
}

type severalKernels struct {
	Results []amd.State `json:"results"`
}

func analysisResult(states []amd.State) result {
	switch len(states) {
	case 0:
		return result{severalKernels{}}
	case 1:
		return result{oneKernel{State: states[0]}, states[0].Extra}
	}
	return result{severalKernels{states}}
}

// A shortBenchmark is a benchmark's report without its raw results.
type shortBenchmark struct {
	amd.BenchmarkReport
	Loads   []shortLoad `json:"loads,omitempty"` // only when there are several
	Summary string      `json:"summary_text"`

	Raw           omitted `json:"raw_result,omitzero"`
	SchemaVersion omitted `json:"schema_version,omitzero"`
	Nodes         omitted `json:"nodes,omitzero"`
	Warnings      omitted `json:"warnings,omitzero"`
}

type shortLoad struct {
	amd.Figures
	Raw omitted `json:"raw_result,omitzero"`
}

// benchmarkResult reads the benchmark's report from its workspace. That file has
// what rep lacks: the entry's settings, and the paths of the tables of kernels.
func benchmarkResult(rep *report.Report) (result, error) {
	var whole amd.BenchmarkReport
	data, err := os.ReadFile(filepath.Join(rep.Workspace, amd.BenchmarkFile))
	if err = cmp.Or(err, json.Unmarshal(data, &whole)); err != nil {
		return nil, fmt.Errorf("reading the run's workspace: %w", err)
	}
	short := shortBenchmark{BenchmarkReport: whole}
	if gap := short.GapAnalysis; gap != nil {
		gap.All, gap.Ranks = nil, nil
	}
	if len(whole.Loads) > 1 {
		for _, load := range whole.Loads {
			short.Loads = append(short.Loads, shortLoad{Figures: load})
		}
	}
	shown := *rep
	shown.Command = "" // it names a config file that is gone
	var summary strings.Builder
	err = shown.WriteText(&summary, report.TextOptions{Width: 120})
	short.Summary = summary.String()
	return result{short}, err
}
