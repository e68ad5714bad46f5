// Package python has the built-in runner for PyTorch and Triton kernels: the
// Python program that calls, checks and times one, and the code that starts it.
//
// A run prints one time in the simple JSON format, and leaves the tensors that
// the kernel gave in a safetensors file for package outputs to compare. The
// program travels in the environment, so it needs no file on the worker.
package python

import (
	"context"
	"crypto/rand"
	_ "embed"
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"

	"github.com/org/magpie-action/internal/config"
	"github.com/org/magpie-action/internal/read/harness"
	"github.com/org/magpie-action/internal/worker/program"
	"github.com/org/magpie-action/internal/worker/runner"
	"github.com/org/magpie-action/internal/worker/side"
	"github.com/org/magpie-action/report"
)

//go:embed runner.py
var source string

// A Runner runs runner.py on one side.
type Runner struct {
	*runner.Command
	// Outputs is the file in which each run leaves its tensors, or is empty if
	// the entry does not have them compared.
	Outputs string
	// OnCPU, if set, is called when a warm-up run says that it timed the CPU.
	OnCPU func()
}

var _ runner.Runner = (*Runner)(nil)

// New returns the runner for one cell of an entry. What it prints goes to the
// file transcript, if that is set.
func New(e *side.Entry, cell config.Cell, reader runner.Reader, transcript string) (*Runner, error) {
	return newRunner(e, cell, reader, transcript, false)
}

// NewCaller returns a runner that only calls the entry's model, for its outputs.
// If the entry has no model, it does nothing.
func NewCaller(e *side.Entry, cell config.Cell) (*Runner, error) {
	return newRunner(e, cell, runner.Reader{}, "", true)
}

func newRunner(e *side.Entry, cell config.Cell, reader runner.Reader, transcript string, callOnly bool) (*Runner, error) {
	const start = `import os; exec(compile(os.environ.pop("MAGPIE_RUNNER"), "<magpie runner>", "exec"))`
	p, err := e.Program(program.Bench.As("the Python runner", "timeout"), config.Command{{Argv: []string{"python3", "-c", start}}}, cell)
	if err != nil {
		return nil, err
	}
	spec, err := newSpec(e, p.Dir, p.Env)
	if err != nil {
		return nil, err
	}
	if callOnly {
		spec.untimed()
		p.FailPattern = nil // it is for what the entry's own commands print
	}
	encoded, err := json.Marshal(spec)
	if err != nil {
		return nil, err
	}
	p.Transcript = transcript
	p.Env["MAGPIE_RUNNER"] = source
	p.Env["MAGPIE_RUNNER_SPEC"] = string(encoded)
	if e.Side.InPlace {
		p.Env["PYTHONDONTWRITEBYTECODE"] = "1"
	}
	if limit := e.Python.Timeout; limit > 0 && limit < p.Timeout {
		p.Timeout, p.TimeoutKey = limit, "latency.timeout_seconds"
	}
	r := &Runner{}
	if callOnly {
		r.Command = runner.NewTestcase(e, cell, p)
	} else if r.Command, err = runner.NewCommand(e, cell, p, reader, spec.Scripts); err != nil {
		return nil, err
	}
	if e.Answers.Compares() {
		// Kernels and variants may share a temporary folder.
		r.Outputs = filepath.Join(e.Side.Env["TMPDIR"], "outputs-"+rand.Text()+".safetensors")
		r.RunEnv = map[string]string{"MAGPIE_ANSWER": r.Outputs}
	}
	return r, nil
}

// Run implements [runner.Runner].
func (r *Runner) Run(ctx context.Context, round runner.Round) (runner.Result, error) {
	result, err := r.Command.Run(ctx, round)
	if fault := program.AsFault(err); fault != nil {
		return result, explain(fault)
	}
	if err == nil && round.WarmUp && r.OnCPU != nil && len(result.Measurements) > 0 && result.Measurements[0].Label == "cpu" {
		r.OnCPU()
	}
	return result, err
}

// The exit statuses by which runner.py tells the kind of a failure.
const (
	statusWrongAnswer    = 65
	statusMissingPackage = 69
)

// explain puts the last words of runner.py in its fault. The error wraps
// [harness.ErrConfig] if the worker lacks what the runner needs.
func explain(fault *program.Fault) error {
	if fault.NotFound && fault.Log == "" {
		return missingError("the worker has no python3 on its PATH")
	}
	if fault.Hung || fault.Kind == report.FaultNoNumber {
		return fault
	}
	for _, line := range slices.Backward(strings.Split(fault.Log, "\n")) {
		reason, found := strings.CutPrefix(line, "magpie: ")
		if !found {
			continue
		}
		switch fault.Status {
		case statusMissingPackage:
			return missingError(reason)
		case statusWrongAnswer:
			fault.Kind = report.FaultWrong
		}
		fault.Reason = reason
		fault.Log = strings.TrimSpace(strings.TrimSuffix(fault.Log, line))
		break
	}
	return fault
}

// A missingError names what the worker lacks. That is the user's to mend, and no
// fault of the change.
type missingError string

func (m missingError) Error() string { return string(m) }
func (m missingError) Unwrap() error { return harness.ErrConfig }
