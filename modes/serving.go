package modes

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/fnv"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/org/magpie-action/internal/config"
	"github.com/org/magpie-action/internal/glob"
	"github.com/org/magpie-action/internal/read/harness"
	"github.com/org/magpie-action/internal/sampler"
	"github.com/org/magpie-action/internal/worker"
	"github.com/org/magpie-action/internal/worker/program"
	"github.com/org/magpie-action/internal/worker/serving/loadgen"
	"github.com/org/magpie-action/internal/worker/serving/serve"
)

// A serving benchmark is measured as a kernel is. One run of a side is one
// start of its server with every load of the matrix, and each load is a case.

// serving is the state of a task's benchmarks.
type serving struct {
	servers map[*half]*server
	// scratch takes the logs and traces when the task has no folder for them.
	scratch string
}

// A server is one side of a benchmark.
type server struct {
	serve.Launch
	side   *side
	entry  *config.Kernel
	starts int
}

// name says which side it is, if there are two.
func (s *server) name() string {
	if s.side.name == s.entry.ID {
		return s.entry.ID
	}
	return s.entry.ID + " on " + s.side.name
}

// of returns nil unless k is a benchmark with a server on that side.
func (s *serving) of(k *kernel, which sampler.Side) *server {
	if len(k.commands) == 0 {
		return nil
	}
	return s.servers[k.commands[0].halves[which]]
}

func (p *planner) servingHalf(cell []config.Binding) (*half, error) {
	r, e := p.run, p.entry
	s := &server{side: p.side, entry: e, Launch: serve.Launch{
		Serving: e.Serving, Env: p.side.envFor(e.Env, cell, p.venv), CPUs: p.cpus, Timeout: e.Timeout,
	}}
	s.Status = func(text string) { r.status(worker.StageServe, "%s, start %d: %s", s.name(), s.starts, text) }
	var err error
	if s.Dir, err = p.side.locate("working_dir", e.WorkingDir, p.side.dir.Root(), s.Env); err != nil {
		return nil, err
	}
	h := &half{side: p.side, options: e.Output}
	if r.serving.servers == nil {
		r.serving.servers = map[*half]*server{}
	}
	r.serving.servers[h] = s
	h.direct = func(ctx context.Context) (*harness.Result, time.Duration, error) {
		began := time.Now()
		results, err := r.start(ctx, s, serve.Batch{Loads: s.Loads})
		if err != nil {
			return nil, 0, err
		}
		took := time.Since(began)
		result, err := s.read(results, h.options)
		if err == nil && p.side == r.sides[head] {
			r.warnOfIdleGates(e, result)
		}
		return result, took, err
	}
	return h, nil
}

// warnOfIdleGates points out a metric that is meant to gate and is not there, as a misspelt one is not.
func (r *run) warnOfIdleGates(e *config.Kernel, result *harness.Result) {
	for _, asked := range e.Output.Metrics {
		fits := func(m harness.Measurement) bool {
			own := metricsOf(m.Name, []harness.Metric{asked})
			return len(own) > 0 && glob.Name(own[0].Match, m.Metric)
		}
		if asked.Gate != nil && *asked.Gate && !slices.ContainsFunc(result.Measurements, fits) {
			r.warn("%s: %s, under metrics, gates nothing: name a metric such as p99_ttft_ms or median_tpot_ms", e.ID, asked.Match)
		}
	}
}

// start runs a batch on a new server. The prompts follow from the pair, so both
// sides get the same ones, and no cache has seen them before.
func (r *run) start(ctx context.Context, s *server, b serve.Batch) ([]*loadgen.Result, error) {
	if err := r.makeResults(s); err != nil {
		return nil, err
	}
	seed := fnv.New64a()
	fmt.Fprintln(seed, r.task.Seed, s.entry.ID, r.generation, r.pair, b.Traces != "")
	b.Seed = seed.Sum64()
	s.starts++
	results, err := s.Run(ctx, b)
	if missing, ok := errors.AsType[*serve.MissingError](err); ok {
		if len(s.entry.Compile)+len(s.entry.Builds)+len(s.Server) == 0 {
			return nil, fmt.Errorf("benchmark %s: %w: install it on the worker, put its folder in PATH under envs, or use run_mode: docker", s.entry.ID, missing)
		}
		err = &program.Fault{Reason: "the server did not start: " + missing.Error()}
	}
	if fault, ok := errors.AsType[*program.Fault](err); ok {
		return results, s.side.tidy(fault)
	}
	return results, err
}

// makeResults gives the server a folder outside its side's, where its files do
// not pass for a JIT cache.
func (r *run) makeResults(s *server) (err error) {
	if r.task.Results == "" && r.serving.scratch == "" {
		if r.serving.scratch, err = os.MkdirTemp("", "magpie-serve-"); err != nil {
			return err
		}
	}
	if s.Results = cmp.Or(r.task.Results, r.serving.scratch); r.task.Mode != worker.Benchmark {
		s.Results = filepath.Join(s.Results, s.entry.ID, s.side.name)
	}
	return os.MkdirAll(s.Results, 0o777)
}

// shownMetrics are reported beside those that gate. The counts guard against
// unequal work.
var shownMetrics = []string{
	"output_throughput", "request_throughput", "median_ttft_ms", "p99_ttft_ms", "median_tpot_ms", "p99_itl_ms", "median_e2el_ms",
	"completed", "total_input_tokens", "total_output_tokens",
}

// metricsOf returns the entries that apply to a load. The reader cannot match
// those written NAME::METRIC, since a result does not hold its load's name.
func metricsOf(load string, all []harness.Metric) (own []harness.Metric) {
	for _, m := range all {
		name, metric, named := strings.Cut(m.Match, "::")
		if named {
			m.Match = metric
		}
		if !named || glob.Name(name, load) {
			own = append(own, m)
		}
	}
	return own
}

// read turns one start's results into measurements, as if a client had printed them.
func (s *server) read(results []*loadgen.Result, options harness.Options) (*harness.Result, error) {
	all := &harness.Result{Format: "serving"}
	options.Format = "vllm"
	metrics := options.Metrics
	for i, result := range results {
		options.Metrics = metricsOf(s.Loads[i].Name, metrics)
		data, err := json.Marshal(result)
		if err != nil {
			return nil, err
		}
		one, err := harness.Read(data, options)
		if errors.Is(err, harness.ErrConfig) {
			return nil, err
		} else if err != nil {
			return nil, &program.Fault{Reason: "no valid number: " + oneLine(err), Log: s.Log()}
		}
		for _, m := range one.Measurements {
			if m.Name = s.Loads[i].Name; m.Gates || slices.Contains(shownMetrics, m.Metric) {
				all.Measurements = append(all.Measurements, m)
			}
		}
	}
	return all, nil
}
