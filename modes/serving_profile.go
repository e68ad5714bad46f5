package modes

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/org/magpie-action/internal/config"
	"github.com/org/magpie-action/internal/read/trace"
	"github.com/org/magpie-action/internal/worker"
	"github.com/org/magpie-action/internal/worker/program"
	"github.com/org/magpie-action/internal/worker/serving/serve"
	"github.com/org/magpie-action/report"
)

// movedKernels is how many of them a comparison lists.
const movedKernels = 10

// explainServers describes each benchmark, and takes the profiled runs of those
// that ask for them. Every verdict is final by then.
func (b *bench) explainServers(ctx context.Context) error {
	for _, k := range b.kernels {
		servers := [2]*server{b.serving.of(k, base), b.serving.of(k, head)}
		if servers[head] == nil {
			continue
		}
		info := &report.Serving{Framework: servers[head].Framework, Model: servers[head].Model}
		if c := k.commands[0]; c.ready() && servers[head].Profile && servers[base].External() == "" {
			var traces [2]*trace.Analysis
			for which, s := range servers {
				var err error
				if traces[which], err = b.profile(ctx, s, servers[head].loadOfInterest(c.cases), servers[head].Gap); err != nil {
					return err
				}
			}
			for _, caveat := range trace.Caveats(traces[base], traces[head]) {
				b.warn("%s: in the profiled runs, %s", k.info.ID, caveat)
			}
			for _, m := range trace.Moved(traces[base], traces[head], movedKernels) {
				info.Moved = append(info.Moved, report.MovedKernel{
					Name: m.Name, Base: m.Base / 1e6, Head: m.Head / 1e6, BaseCalls: m.BaseCalls, HeadCalls: m.HeadCalls,
				})
			}
		}
		for _, s := range servers {
			if s != nil {
				info.Starts += s.starts
			}
		}
		k.info.Serving = info
	}
	return nil
}

// loadOfInterest returns the first load that regressed, or else that improved, or else the first.
func (s *server) loadOfInterest(cases []report.Case) config.Load {
	for _, verdict := range []report.Verdict{report.Regression, report.Improvement} {
		for _, load := range s.Loads {
			if slices.ContainsFunc(cases, func(c report.Case) bool { return c.Name == load.Name && c.Verdict == verdict }) {
				return load
			}
		}
	}
	return s.Loads[0]
}

// profile starts the server under the torch profiler and reads its traces. If
// that fails it warns and returns nil, since the timings stand without it.
func (r *run) profile(ctx context.Context, s *server, load config.Load, gap config.Gap) (*trace.Analysis, error) {
	who := s.name()
	r.say(worker.StageProfile, "%s", who)
	// The timed run's log is the one to keep.
	log := filepath.Join(s.Results, serve.LogFile)
	if os.Rename(log, log+".timed") == nil {
		defer func() {
			_ = os.Rename(log, filepath.Join(s.Results, "profiled_"+serve.LogFile))
			_ = os.Rename(log+".timed", log)
		}()
	}
	dir := filepath.Join(s.Results, serve.TraceDir)
	if err := errors.Join(os.RemoveAll(dir), os.Mkdir(dir, 0o777)); err != nil {
		return nil, err
	}
	_, err := r.start(ctx, s, serve.Batch{Loads: []config.Load{load}, Traces: dir})
	var analysis *trace.Analysis
	if fault, ok := errors.AsType[*program.Fault](err); ok {
		err = errors.New(fault.Reason)
	} else if err == nil {
		analysis, err = trace.Analyze(ctx, dir, traceOptions(gap))
	}
	if err == nil && len(analysis.Errors) > 0 {
		r.warn("%s: some traces could not be read, so the kernels' times are too low: %s", who, strings.Join(analysis.Errors, "; "))
	}
	if err == nil && gap.Enabled && r.task.Mode != worker.Benchmark {
		err = analysis.WriteCSV(filepath.Join(s.Results, "gap_analysis"), analysis.NumRanks > 1)
	}
	if err != nil && ctx.Err() == nil {
		r.warn("%s: the profiled run gave no kernel times: %v", who, err)
		return nil, nil
	}
	return analysis, ctx.Err()
}

func traceOptions(gap config.Gap) trace.Options {
	o := trace.DefaultOptions()
	o.StartPct, o.EndPct, o.TopK, o.MinDuration = gap.StartPct, gap.EndPct, gap.TopK, gap.MinDuration
	if gap.Categories != nil {
		o.Categories = gap.Categories
	}
	if gap.Ignore != nil {
		o.Ignore = gap.Ignore
	}
	return o
}
