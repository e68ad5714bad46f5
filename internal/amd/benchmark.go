package amd

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/org/magpie-action/internal/config"
	"github.com/org/magpie-action/internal/environ"
	"github.com/org/magpie-action/internal/read/inferencex"
	"github.com/org/magpie-action/internal/read/trace"
	"github.com/org/magpie-action/report"
)

// The files in a benchmark's workspace.
const (
	BenchmarkFile = "benchmark_report.json"
	LogFile       = "server.log"
	ResultFile    = "inferencex_result.json"
	TraceDir      = "torch_trace"
)

// benchmarkVersion is that of a BenchmarkReport. Fields are added without changing it.
const benchmarkVersion = 1

// A BenchmarkReport has AMD's keys, which describe the first load, and then ours.
type BenchmarkReport struct {
	Success   bool   `json:"success"`
	Framework string `json:"framework"`
	Model     string `json:"model"`
	Figures
	KernelSummary  []kernelShare   `json:"kernel_summary"`
	TopBottlenecks []string        `json:"top_bottlenecks"`
	TraceLens      *struct{}       `json:"tracelens_analysis"`
	GapAnalysis    *trace.Analysis `json:"gap_analysis"`
	GPUMonitor     json.RawMessage `json:"gpu_monitor"`
	Workspace      string          `json:"workspace_dir"`
	Seconds        float64         `json:"execution_time"`
	Profiled       bool            `json:"profiling_enabled"`
	Errors         []string        `json:"errors"`

	SchemaVersion int           `json:"schema_version"`
	Loads         []Figures     `json:"loads"`
	Nodes         []report.Node `json:"nodes"`
	Warnings      []string      `json:"warnings"`
}

// Figures are null where nothing valid was measured.
type Figures struct {
	Name       string              `json:"name,omitempty"`
	Throughput *throughput         `json:"throughput"`
	Latency    map[string]*latency `json:"latency"`
	Raw        json.RawMessage     `json:"raw_result"`
}

type throughput struct {
	Requests     float64 `json:"request_throughput"`
	Output       float64 `json:"output_throughput"`
	Total        float64 `json:"total_token_throughput"`
	Completed    int     `json:"completed_requests"`
	InputTokens  int     `json:"total_input_tokens"`
	OutputTokens int     `json:"total_output_tokens"`
	Seconds      float64 `json:"duration_seconds"`
}

type latency struct {
	Mean   float64 `json:"mean_ms"`
	Median float64 `json:"median_ms"`
	Std    float64 `json:"std_ms"`
	P99    float64 `json:"p99_ms"`
}

type kernelShare struct {
	Name    string  `json:"name"`
	Time    float64 `json:"time_ms"`
	Percent float64 `json:"percent"`
	Calls   int     `json:"calls"`
}

func figuresOf(load report.Load) Figures {
	f := Figures{Name: load.Name, Raw: load.Result}
	var r inferencex.Result
	if json.Unmarshal(load.Result, &r) != nil || r.Fault() != nil {
		return f
	}
	f.Throughput = &throughput{r.RequestThroughput, r.OutputThroughput, r.TotalTokenThroughput, r.Completed, r.TotalInputTokens, r.TotalOutputTokens, r.Duration}
	f.Latency = map[string]*latency{"ttft": (*latency)(r.TTFT), "tpot": (*latency)(r.TPOT), "itl": (*latency)(r.ITL), "e2el": (*latency)(r.E2EL)}
	return f
}

// BenchmarkFiles returns, by name, the files that the decided report of one
// benchmark adds to what a worker has left in the workspace dir. It makes the
// workspace's folders itself.
func BenchmarkFiles(dir string, entry *config.Kernel, rep *report.Report) (map[string][]byte, error) {
	s := entry.Serving
	out := BenchmarkReport{
		Success: rep.Verdict == report.Pass, Framework: s.Framework, Model: s.Model, Workspace: dir, Seconds: rep.Seconds,
		KernelSummary: []kernelShare{}, TopBottlenecks: []string{}, Errors: []string{}, Loads: []Figures{}, Profiled: s.Profile,
		SchemaVersion: benchmarkVersion, Nodes: rep.Nodes, Warnings: rep.Warnings,
	}
	if rep.Error != "" {
		out.Errors = append(out.Errors, rep.Error)
	}
	for _, c := range rep.Cases {
		if c.Verdict == report.Failed {
			out.Errors = append(out.Errors, strings.TrimSpace(c.Reason+"\n"+c.Log))
		}
	}
	files := map[string][]byte{}
	var errs []error
	for _, k := range rep.Kernels {
		if k.Serving != nil {
			errs = append(errs, out.add(k.Serving, s.Gap.Enabled))
		}
		if _, err := os.Lstat(filepath.Join(dir, LogFile)); err != nil {
			files[LogFile] = []byte(k.HeadLog)
		}
	}
	if len(out.Loads) > 0 {
		out.Figures, out.Name = out.Loads[0], ""
		files[ResultFile] = out.Raw
	}

	var summary bytes.Buffer
	var jsonErr, yamlErr error
	files[BenchmarkFile], jsonErr = json.MarshalIndent(out, "", "  ")
	files["config.yaml"], yamlErr = yaml.Marshal(benchmarkSnapshot(entry))
	errs = append(errs, jsonErr, yamlErr, rep.WriteText(&summary, report.TextOptions{All: true}))
	files["summary.txt"], files["benchmark_stdout.log"] = summary.Bytes(), summary.Bytes()
	files["benchmark_stderr.log"] = []byte(strings.Join(append(out.Errors, ""), "\n"))
	for _, name := range []string{TraceDir, "system_profile"} {
		errs = append(errs, os.MkdirAll(filepath.Join(dir, name), 0o777))
	}
	return files, errors.Join(errs...)
}

func (b *BenchmarkReport) add(s *report.Serving, withGap bool) error {
	const bottlenecks = 10
	for _, load := range s.Loads {
		b.Loads = append(b.Loads, figuresOf(load))
	}
	b.GPUMonitor = s.GPUMonitor
	if s.GapAnalysis == nil {
		return nil
	}
	var gap trace.Analysis
	if err := json.Unmarshal(s.GapAnalysis, &gap); err != nil {
		return fmt.Errorf("reading the worker's gap analysis: %w", err)
	}
	for i, k := range gap.Top {
		if b.KernelSummary = append(b.KernelSummary, kernelShare{k.Name, k.Total / 1e3, k.Percent, k.Calls}); i < bottlenecks {
			b.TopBottlenecks = append(b.TopBottlenecks, k.Name)
		}
	}
	if !withGap {
		return nil
	}
	b.GapAnalysis = &gap
	return gap.WriteCSV(filepath.Join(b.Workspace, "gap_analysis"), gap.NumRanks > 1)
}

// benchmarkSnapshot returns what was run, less the variables that hold secrets.
func benchmarkSnapshot(entry *config.Kernel) map[string]any {
	s := entry.Serving
	return map[string]any{
		"framework": s.Framework, "model": s.Model, "precision": s.Precision, "run_mode": s.Place.RunMode,
		"envs": environ.Env(entry.Env).Clean(nil), "docker_image": s.Place.DockerImage, "benchmark_script": s.Script,
		"timeout_seconds": entry.Timeout.Seconds(),
		"profiler":        map[string]any{"torch_profiler": map[string]bool{"enabled": s.Profile}},
		"gap_analysis":    map[string]bool{"enabled": s.Gap.Enabled},
	}
}
