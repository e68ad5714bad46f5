// Package trace adds up the time of each GPU kernel in PyTorch profiler traces.
//
// [Analyze] reads a folder of Chrome-format traces, one or more for each rank,
// and returns what AMD's Magpie calls a gap analysis: a table of the kernels
// that took longest. [Moved] sets two of them side by side. Traces are streamed,
// and all that is kept of them has a limit, so memory does not grow with their
// size. They come from the code under test, and are not trusted.
package trace

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/org/magpie-action/internal/usage"
)

// ErrNoEvents says that there were no traces, or that the options left nothing
// of them.
var ErrNoEvents = errors.New("no trace events")

// Options choose the events that count.
type Options struct {
	// An event counts, in full, if it overlaps this part of its file's time span.
	StartPct    float64 `json:"trace_start_pct"`
	EndPct      float64 `json:"trace_end_pct"`
	TopK        int     `json:"top_k"`
	MinDuration float64 `json:"min_duration_us"`
	// An event's category must contain one of Categories, unless there are none,
	// and none of Ignore. Case does not matter.
	Categories []string `json:"categories"`
	Ignore     []string `json:"ignore_categories"`
}

// DefaultOptions counts all the work of the GPU: kernels, copies and fills.
func DefaultOptions() Options {
	return Options{
		EndPct:     100,
		TopK:       20,
		Categories: []string{"kernel", "gpu"},
		Ignore:     []string{"gpu_user_annotation", "user_annotation"},
	}
}

// Check returns a usage error for options that make no sense.
func (o Options) Check() error {
	switch {
	case !(0 <= o.StartPct && o.StartPct < o.EndPct && o.EndPct <= 100):
		return usage.Errorf("the window is from %v%% to %v%%: its start must be below its end, and both from 0 to 100", o.StartPct, o.EndPct)
	case o.TopK < 1:
		return usage.Errorf("top k is %d: use 1 or more", o.TopK)
	case !(o.MinDuration >= 0) || math.IsInf(o.MinDuration, 0):
		return usage.Errorf("the least duration is %v µs: use 0 or more", o.MinDuration)
	}
	return nil
}

// An Analysis is the gap_analysis object of benchmark_report.json. Times are in
// microseconds, added up over all ranks.
type Analysis struct {
	Config   Options  `json:"config"`
	Total    float64  `json:"total_duration_us"` // of every kernel, not only the top
	NumRanks int      `json:"num_ranks"`
	Top      []Kernel `json:"top_kernels"` // longest first
	// Clamped lists what [Analysis.WriteClamped] wrote.
	Clamped []string `json:"clamped_trace_paths"`
	// Errors has a line for each file that could not be read. No part of such a
	// file is counted.
	Errors    []string `json:"errors"`
	CSVPath   string   `json:"csv_path,omitempty"`
	OutputDir string   `json:"output_dir,omitempty"`

	Ranks []Rank `json:"ranks,omitempty"`
	// All is what [Moved] compares: every kernel, longest first, up to maxListed.
	All []Sum `json:"all_kernels,omitempty"`
	// Unlisted counts the kernels past that.
	Unlisted int `json:"unlisted_kernels,omitempty"`
}

// A Kernel is a row of the table.
type Kernel struct {
	Name    string  `json:"name"`
	Calls   int     `json:"calls"`
	Total   float64 `json:"self_cuda_total_us"`
	Avg     float64 `json:"avg_time_us"`
	Percent float64 `json:"pct_total"`
	// Shapes holds the inputs of the operators that launched it, such as
	// "[8,64]x[64,16]; [1,64]x[64,16]": the first ten that differ.
	Shapes string `json:"input_shapes"`
}

// A Rank is the table of one process.
type Rank struct {
	Rank  int      `json:"rank"`
	Files []string `json:"trace_files"` // within the folder of traces
	Total float64  `json:"total_duration_us"`
	Top   []Kernel `json:"top_kernels"`
}

// A Sum is the least that is kept of a kernel.
type Sum struct {
	Name  string  `json:"name"` // shortened if it is very long, yet still unique
	Calls int     `json:"calls"`
	Total float64 `json:"total_us"`
}

// Analyze reads the traces in dir, or in its torch_trace folder. dir may also
// be one trace. A file that cannot be read is noted in [Analysis.Errors], unless
// the others hold nothing, when it is the error.
func Analyze(ctx context.Context, dir string, o Options) (*Analysis, error) {
	if err := o.Check(); err != nil {
		return nil, err
	}
	ranks, err := find(dir)
	if err != nil {
		return nil, err
	}
	a := &Analysis{Config: o, Clamped: []string{}, Errors: []string{}}
	r, all := newReader(o), newTable()
	for _, rank := range ranks {
		own, read := newTable(), []string(nil)
		for _, f := range rank.files {
			t, err := r.read(ctx, f.path)
			switch {
			case ctx.Err() != nil:
				return nil, ctx.Err()
			case errors.Is(err, errNotTrace) && rank.guessed:
			case err != nil:
				a.Errors = append(a.Errors, fmt.Sprintf("%s: %v", f.name, err))
			default:
				if own.merge(t) != nil || all.merge(t) != nil {
					return nil, fmt.Errorf("%s: %w", dir, errTooManyNames)
				}
				read = append(read, f.name)
			}
		}
		if len(read) == 0 {
			continue
		}
		if rank.guessed {
			rank.number = len(a.Ranks)
		}
		a.Ranks = append(a.Ranks, Rank{Rank: rank.number, Files: read, Total: own.total(), Top: own.top(o.TopK)})
	}
	switch {
	case len(all.rows) == 0 && len(a.Errors) > 0:
		return nil, errors.New(strings.Join(a.Errors, "\n"))
	case len(a.Ranks) == 0:
		return nil, fmt.Errorf("%w: no JSON file in %s has traceEvents", ErrNoEvents, dir)
	case len(all.rows) == 0:
		return nil, fmt.Errorf("%w in %s %s", ErrNoEvents, dir, r.filter.whyEmpty())
	}
	a.NumRanks, a.Total, a.Top = len(a.Ranks), all.total(), all.top(o.TopK)
	a.All = all.sums()
	a.Unlisted = len(all.rows) - len(a.All)
	return a, nil
}
