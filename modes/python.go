package modes

import (
	"cmp"
	"crypto/rand"
	"errors"
	"path/filepath"
	"strings"

	"github.com/org/magpie-action/internal/config"
	"github.com/org/magpie-action/internal/environ"
	"github.com/org/magpie-action/internal/read/harness"
	"github.com/org/magpie-action/internal/worker"
	"github.com/org/magpie-action/internal/worker/program"
	"github.com/org/magpie-action/internal/worker/python"
)

const runnerKey = "the Python runner"

// useRunner has the built-in runner measure the half, and give its outputs.
func (p *planner) useRunner(h *half, cell []config.Binding) (err error) {
	if h.bench, err = p.program(runnerKey, "did not finish", nil, cell); err != nil {
		return err
	}
	prog := h.bench
	spec, err := p.runnerSpec(prog.Dir, prog.Env)
	if err != nil {
		return err
	}
	argv, vars, err := spec.Command()
	if err != nil {
		return err
	}
	if p.run.task.InPlace {
		vars["PYTHONDONTWRITEBYTECODE"] = "1"
	}
	prog.Command, prog.Env = config.Command{{Argv: argv}}, prog.Env.With(vars)
	if limit := p.entry.Python.Timeout; limit > 0 && limit < prog.Timeout {
		prog.Timeout, prog.TimeoutKey = limit, "latency.timeout_seconds"
	}
	h.wallIfUnread = spec.Scripts && cmp.Or(h.options.Format, harness.Auto) == harness.Auto && p.entry.BenchOutput == ""
	// Kernels and variants may share a temporary folder.
	file := filepath.Join(p.side.env["TMPDIR"], "answer-"+rand.Text()+".safetensors")
	h.candidate, err = p.enter("bench", cell, prog, &output{id: runnerOutput, pattern: file})
	return err
}

func (p *planner) runnerSpec(dir string, env environ.Env) (*python.Spec, error) {
	py, root := &p.entry.Python, p.side.dir.Root()
	spec := &python.Spec{
		GetInputs: py.GetInputs, GetInitInputs: py.GetInitInputs,
		Scripts: p.entry.Type == "triton" && py.Target == nil, TrustOutput: p.entry.FailPattern != "",
		WarmupIters: py.WarmupIters, EstimateReps: py.EstimateReps, Retries: py.Retries, RepMillis: py.RepMillis,
	}
	if t := py.Target; t != nil {
		spec.Module, spec.Callable, spec.GetInputs = t.Module, t.Callable, cmp.Or(t.GetInputs, py.GetInputs)
	}
	for _, source := range p.entry.SourceFiles {
		// AMD's files name their sources from either place.
		var places []string
		var refusal error
		for _, from := range []string{root, dir} {
			path, err := p.side.locate("source_files", source, from, env)
			if refusal = err; err == nil {
				places = append(places, path)
			}
		}
		if len(places) == 0 {
			return nil, refusal
		}
		spec.Sources = append(spec.Sources, places)
	}
	for _, written := range py.PythonPath {
		path := env.Expand(written)
		if !filepath.IsAbs(path) {
			path = filepath.Join(root, path)
		} else if rest, err := filepath.Rel(p.run.task.Checkout, path); err == nil && filepath.IsLocal(rest) && p.run.task.Mode == worker.Compare {
			path = filepath.Join(root, rest) // or both sides would import the same files
		}
		spec.PythonPath = append(spec.PythonPath, path)
	}
	return spec, nil
}

// explainRunner puts the runner's own words in a fault of its. The error wraps
// [harness.ErrConfig] if the worker lacks what the runner needs.
func explainRunner(err error) error {
	fault, ok := errors.AsType[*program.Fault](err)
	if !ok || fault.Hung {
		return err
	}
	reason, machine := python.Complaint(fault.Log)
	switch {
	case machine:
		return lack(reason)
	case fault.NotFound && fault.Log == "":
		return lack("the worker has no python3 on its PATH")
	case reason != "":
		fault.Reason = reason
		fault.Log = strings.TrimSpace(strings.TrimSuffix(fault.Log, "magpie: "+reason))
	}
	return fault
}

// warnOfIdleGPU points out a runner that timed the CPU on a machine with a GPU.
func (r *run) warnOfIdleGPU(h *half) {
	if h.bench == nil || h.bench.Key != runnerKey || h.warm == nil || len(r.node.GPUs) == 0 {
		return
	}
	if m := h.warm.Measurements; len(m) > 0 && m[0].Label == "cpu" {
		r.warn("%s: it was timed on the CPU, although this machine has a GPU: unset TRITON_INTERPRET, or install a PyTorch that sees the GPU", h.command.kernel.info.ID)
	}
}

// A lack is the user's to mend, and no fault of the change.
type lack string

func (l lack) Error() string { return string(l) }
func (l lack) Unwrap() error { return harness.ErrConfig }
