package python

import (
	"cmp"

	"github.com/org/magpie-action/internal/environ"
	"github.com/org/magpie-action/internal/worker/side"
)

// A spec tells runner.py what to call. Zero values stand for its defaults.
type spec struct {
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
	// IfModel does nothing unless the first source has a model.
	IfModel bool `json:"if_model,omitempty"`
	// TrustOutput keeps a script from failing by the words that it prints.
	TrustOutput bool `json:"trust_output,omitempty"`

	WarmupIters  *int    `json:"warmup_iters,omitempty"`
	EstimateReps int     `json:"estimate_reps,omitempty"`
	Retries      int     `json:"n_retries,omitempty"`
	RepMillis    float64 `json:"rep_ms,omitempty"`
}

// newSpec returns the spec of an entry whose commands run in dir, with env.
func newSpec(e *side.Entry, dir string, env environ.Env) (*spec, error) {
	py := &e.Python
	s := &spec{
		GetInputs: py.GetInputs, GetInitInputs: py.GetInitInputs,
		Scripts: e.Type == "triton" && py.Target == nil, TrustOutput: e.FailPattern != "",
		WarmupIters: py.WarmupIters, EstimateReps: py.EstimateReps, Retries: py.Retries, RepMillis: py.RepMillis,
	}
	if t := py.Target; t != nil {
		s.Module = t.Module
		s.Callable = t.Callable
		s.GetInputs = cmp.Or(t.GetInputs, py.GetInputs)
	}
	for _, source := range e.SourceFiles {
		// AMD's files name their sources from the root or from working_dir.
		var places []string
		var refusal error
		for _, from := range []string{e.Side.Dir.Root(), dir} {
			path, err := e.Side.Locate("source_files", source, from, env)
			if refusal = err; err == nil {
				places = append(places, path)
			}
		}
		if len(places) == 0 {
			return nil, refusal
		}
		s.Sources = append(s.Sources, places)
	}
	for _, written := range py.PythonPath {
		s.PythonPath = append(s.PythonPath, e.Side.Rebase(env.Expand(written)))
	}
	return s, nil
}

// untimed has the runner make as few calls as give outputs, and run no script.
func (s *spec) untimed() {
	s.Scripts = false
	s.IfModel = s.Callable == ""
	s.WarmupIters = new(0)
	s.EstimateReps = 1
	s.Retries = 2
	s.RepMillis = 1e-6
}
