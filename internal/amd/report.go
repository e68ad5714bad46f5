package amd

import (
	"bytes"
	"encoding/json"
	"math"
	"slices"
	"strings"

	"github.com/org/magpie-action/report"
)

// SchemaVersion is the version of analyze_report.json and compare_report.json.
// Keys are added without changing it.
const SchemaVersion = 1

// A document is either file. From Verdict on, its keys are not AMD's.
type document struct {
	SchemaVersion int    `json:"schema_version"`
	Mode          string `json:"mode"`
	Timestamp     string `json:"timestamp"`
	Results       any    `json:"results"`

	Verdict report.Verdict `json:"verdict"`
	Error   string         `json:"error,omitempty"`
	Commit  string         `json:"commit,omitempty"`
	Host    string         `json:"host,omitempty"`
	GPUs    []string       `json:"gpus,omitempty"`
}

// A State is the outcome of one kernel, under AMD's keys.
type State struct {
	CompilingState    report.State `json:"compiling_state"`
	CorrectnessState  report.State `json:"correctness_state"`
	PerformanceState  report.State `json:"performance_state"`
	Errors            []string     `json:"errors"`
	Score             float64      `json:"score"`
	CompilingResult   *result      `json:"compiling_result"`
	CorrectnessResult *result      `json:"correctness_result"`
	PerformanceResult *performance `json:"performance_result"`
	Extra             extra        `json:"extra"`
}

type extra struct {
	KernelID   string `json:"kernel_id"`
	KernelType string `json:"kernel_type"`
	Target     string `json:"target,omitempty"`
}

type result struct {
	Success bool    `json:"success"`
	Errors  *string `json:"errors"`
}

type performance struct {
	result
	Command     *string           `json:"command"`
	WorkloadDir *string           `json:"workload_dir"`
	Summary     map[string]metric `json:"summary"`
	Kernels     []function        `json:"kernels"`
}

type metric struct {
	Value         float64  `json:"value"`
	Unit          string   `json:"unit"`
	Peak          *float64 `json:"peak,omitempty"`
	PercentOfPeak *float64 `json:"pct_of_peak,omitempty"`
}

type function struct {
	Name     string `json:"kernel_name"`
	Calls    int    `json:"dispatch_count"`
	Duration struct {
		Avg   float64 `json:"avg"`
		Min   float64 `json:"min"`
		Max   float64 `json:"max"`
		Total float64 `json:"total"`
	} `json:"duration_ns"`
}

// A Comparison is a ranking of variants, under AMD's keys.
type Comparison struct {
	KernelResults []State `json:"kernel_results"`
	Metrics       struct {
		Correctness []bool     `json:"correctness"`
		AllCorrect  bool       `json:"all_correct"`
		PerfScores  []*float64 `json:"perf_scores"`
		// The rest are not AMD's.
		Intervals []*[2]float64     `json:"perf_intervals"`
		Standings []report.Standing `json:"standings"`
	} `json:"comparison_metrics"`
	Winner   *int         `json:"winner"`
	Rankings [][2]float64 `json:"rankings"`
	Summary  string       `json:"summary"`
	Baseline int          `json:"baseline"`
	Tied     []int        `json:"tied"`
}

// ranks tells a ranking of variants from an analysis.
func ranks(rep *report.Report) bool { return rep.Mode == "rank" }

// Report returns the name and the content of AMD's file for an analysis or a
// ranking. Its timestamp is that of the report's workspace.
func Report(rep *report.Report) (name string, content []byte, err error) {
	dir := rep.Workspace
	doc := document{
		SchemaVersion: SchemaVersion, Mode: "analyze", Timestamp: dir[max(0, len(dir)-len(stampLayout)):], Results: States(rep),
		Verdict: rep.Verdict, Error: rep.Error, Commit: rep.Head.SHA,
	}
	if ranks(rep) {
		doc.Mode, doc.Results = "compare", Compare(rep)
	}
	if len(rep.Nodes) > 0 {
		doc.Host, doc.GPUs = rep.Nodes[0].Host, rep.Nodes[0].GPUs
	}
	var b bytes.Buffer
	enc := json.NewEncoder(&b)
	enc.SetEscapeHTML(false)
	enc.SetIndent("", "  ")
	err = enc.Encode(doc)
	return doc.Mode + "_report.json", b.Bytes(), err
}

// States returns the outcome of each kernel or variant in a report.
func States(rep *report.Report) []State {
	all := []State{}
	for _, a := range rep.Analyses {
		s := State{
			CompilingState: a.Compile.State, CorrectnessState: a.Correctness.State, PerformanceState: a.Performance.State,
			Errors: problems(a), Score: score(a), CompilingResult: resultOf(a.Compile), CorrectnessResult: resultOf(a.Correctness),
			Extra: extra{a.Kernel, strings.ToUpper(a.Type), a.Target},
		}
		if r := resultOf(a.Performance); r != nil {
			s.PerformanceResult = &performance{result: *r, Summary: plainFigures(rep, a), Kernels: []function{}}
			if len(a.Profiles) > 0 {
				s.PerformanceResult.add(a.Profiles[0])
			}
		}
		all = append(all, s)
	}
	return all
}

func problems(a report.Analysis) []string {
	all := []string{}
	for _, stage := range []report.Stage{a.Compile, a.Correctness, a.Performance} {
		if stage.State == report.StageFailed {
			all = append(all, stage.Reason)
		}
	}
	return all
}

// score says nothing of speed.
func score(a report.Analysis) float64 {
	switch {
	case a.Correctness.State != report.StageSuccess:
		return 0
	case a.Performance.State == report.StageFailed:
		return 0.5
	}
	return 1
}

// resultOf returns nil for a stage that never ran.
func resultOf(s report.Stage) *result {
	if s.State == report.StageSkipped {
		return nil
	}
	return &result{Success: s.State == report.StageSuccess, Errors: orNull(strings.TrimSpace(s.Reason + "\n" + s.Log))}
}

func orNull(s string) *string {
	if s == "" {
		return nil
	}
	return &s
}

// plainFigures returns what was measured with no profiler, under names that say so.
func plainFigures(rep *report.Report, a report.Analysis) map[string]metric {
	figures := map[string]metric{}
	baseline := rep.Ranking != nil && slices.IndexFunc(rep.Analyses, func(x report.Analysis) bool { return x.Kernel == a.Kernel }) == rep.Ranking.Baseline
	for _, c := range slices.Backward(rep.Cases) {
		value := c.Head
		if baseline {
			value = c.Base
		}
		if value != nil && c.Target == a.Target && (baseline || c.Kernel == a.Kernel) {
			figures[strings.TrimSuffix("unprofiled/"+c.Name, "/")+"/"+c.Metric] = metric{Value: *value, Unit: c.Unit}
		}
	}
	return figures
}

func (p *performance) add(from report.Profile) {
	p.Command, p.WorkloadDir = orNull(from.Command), orNull(from.Dir)
	for _, c := range from.Counters {
		p.Summary[c.Name] = metric{c.Value, c.Unit, c.Peak, c.PercentOfPeak}
	}
	if from.Tool == "prof_command" && p.Success {
		p.Summary["custom_profiling_complete"] = metric{Value: 1}
	}
	nanoseconds := func(seconds float64) float64 { return math.Round(seconds*1e12) / 1e3 }
	for _, f := range from.Functions {
		out := function{Name: f.Name, Calls: f.Calls}
		d := &out.Duration
		d.Avg, d.Min, d.Max, d.Total = nanoseconds(f.Total/float64(f.Calls)), nanoseconds(f.Min), nanoseconds(f.Max), nanoseconds(f.Total)
		p.Kernels = append(p.Kernels, out)
	}
}

// Compare returns the ranking in a report.
func Compare(rep *report.Report) Comparison {
	n := len(rep.Analyses)
	c := Comparison{KernelResults: States(rep), Rankings: [][2]float64{}, Tied: []int{}, Summary: verdictLines(rep)}
	m := &c.Metrics
	m.Correctness, m.PerfScores = make([]bool, n), make([]*float64, n)
	m.Intervals, m.Standings = make([]*[2]float64, n), make([]report.Standing, n)
	for i, a := range rep.Analyses {
		m.Correctness[i] = a.Correctness.State == report.StageSuccess
	}
	m.AllCorrect = n > 0 && !slices.Contains(m.Correctness, false)
	if k := rep.Ranking; k != nil {
		c.Winner, c.Baseline, c.Tied = k.Winner, k.Baseline, append(c.Tied, k.Tied...)
		for _, p := range k.Places {
			if p.Variant < 0 || p.Variant >= n {
				continue
			}
			m.PerfScores[p.Variant], m.Intervals[p.Variant], m.Standings[p.Variant] = p.Speedup, p.Interval, p.Standing
			if p.Speedup != nil {
				c.Rankings = append(c.Rankings, [2]float64{float64(p.Variant), *p.Speedup})
			}
		}
	}
	return c
}
