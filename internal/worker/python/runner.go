// Package python holds the Python program that calls, checks and times a
// PyTorch or Triton kernel, and says how to start it.
//
// A run prints one time in the simple JSON format, and leaves the tensors that
// the kernel gave in a safetensors file for the caller to compare. The program
// travels in the environment, so it needs no file on the worker.
package python

import (
	_ "embed"
	"encoding/json"
	"slices"
	"strings"
)

//go:embed runner.py
var source string

// The variables that a caller sets for each run.
const (
	SeedVar = "MAGPIE_SEED"
	// AnswerVar names the file for the tensors. Without it none are kept.
	AnswerVar = "MAGPIE_ANSWER"
)

// A Spec says what to call. Zero values stand for the runner's defaults.
type Spec struct {
	// Sources holds, for each source file, the paths at which it may be.
	Sources [][]string `json:"sources,omitempty"`
	// Module is imported in place of the first source.
	Module        string   `json:"module,omitempty"`
	Callable      string   `json:"callable,omitempty"`
	GetInputs     string   `json:"get_inputs,omitempty"`
	GetInitInputs string   `json:"get_init_inputs,omitempty"`
	PythonPath    []string `json:"pythonpath,omitempty"`
	// Scripts runs the sources as programs, unless the first has a model.
	Scripts bool `json:"scripts,omitempty"`
	// TrustOutput keeps a script from failing by the words that it prints.
	TrustOutput bool `json:"trust_output,omitempty"`

	WarmupIters  *int    `json:"warmup_iters,omitempty"`
	EstimateReps int     `json:"estimate_reps,omitempty"`
	Retries      int     `json:"n_retries,omitempty"`
	RepMillis    float64 `json:"rep_ms,omitempty"`
}

// Command returns the runner's argv, and the variables that it needs.
func (s *Spec) Command() (argv []string, env map[string]string, err error) {
	spec, err := json.Marshal(s)
	const start = `import os; exec(compile(os.environ.pop("MAGPIE_RUNNER"), "<magpie runner>", "exec"))`
	return []string{"python3", "-c", start}, map[string]string{"MAGPIE_RUNNER": source, "MAGPIE_RUNNER_SPEC": string(spec)}, err
}

// Complaint returns why a run says that it failed, or "". It also reports
// whether the cause is that the machine lacks a package.
func Complaint(log string) (reason string, machine bool) {
	for _, line := range slices.Backward(strings.Split(log, "\n")) {
		if reason, ok := strings.CutPrefix(line, "magpie: "); ok {
			return strings.CutPrefix(reason, "the worker: ")
		}
	}
	return "", false
}

// Repeats reports whether the first call of a run gave what the last did, from
// the digests of its tensors in the file's order.
func Repeats(digests []uint32) bool {
	const keptCalls = 3
	n := len(digests) / keptCalls
	return n > 0 && slices.Equal(digests[:n], digests[len(digests)-n:])
}

// IsInput reports whether a tensor is an argument that the call changed.
func IsInput(name string) bool { return strings.HasPrefix(name, "input") }

// Hint suggests a cause, given the names of all the tensors that differ.
func Hint(names []string) string {
	switch {
	case !slices.ContainsFunc(names, func(name string) bool { return !IsInput(name) }):
		return "the sides change their inputs differently"
	case !slices.ContainsFunc(names, func(name string) bool { return strings.HasSuffix(name, " of the first call") }):
		return "its first call was right, so it may be replaying an earlier answer"
	}
	return ""
}
