package explain

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/org/magpie-action/internal/config"
	"github.com/org/magpie-action/internal/read/devcode"
	"github.com/org/magpie-action/internal/read/harness"
	"github.com/org/magpie-action/internal/worker/program"
	"github.com/org/magpie-action/internal/worker/runner"
	"github.com/org/magpie-action/internal/worker/side"
	"github.com/org/magpie-action/report"
)

const (
	// spillThreshold is the least growth that blocks a function that spilled
	// already. Any edit of one moves its spills by a few slots.
	spillThreshold = 0.25
	// Past maxFunctionCases functions, only those that differ get cases, since
	// every case raises the bar for the timed ones of the same run.
	maxFunctionCases = 100
)

// A Runner measures a kernel with bench_format: resources. It runs nothing, and
// reports the registers and spills of each device function that its side built.
type Runner struct {
	Cell   *Cell
	Side   side.Index
	Reader runner.Reader
	// GatingOnly leaves out the metrics that are not judged, for a report whose
	// table of functions shows them.
	GatingOnly bool

	result *harness.Result
}

var _ runner.Runner = (*Runner)(nil)

// Run implements [runner.Runner]. It looks at the other side's code too, so that
// a function that was renamed or removed is no lost case.
func (r *Runner) Run(_ context.Context, round runner.Round) (_ runner.Result, err error) {
	if r.result != nil {
		return runner.Result{Result: r.result}, nil
	}
	var code [2][]devcode.Function
	if code[r.Side], err = r.Cell.Code[r.Side].functions(); err != nil {
		return runner.Result{}, program.NoNumber(err.Error())
	}
	if other := r.Cell.Code[1-r.Side]; other != nil && other.Jobs.Result().Fault == nil {
		if functions, err := other.functions(); err == nil { // its own runner tells of an error
			code[1-r.Side] = functions
		}
	}
	pairs := judged(devcode.Compare(code[side.Base], code[side.Head]))
	r.result, err = r.Reader.Read(round, func(options harness.Options) (*harness.Result, error) { return r.read(pairs, options) })
	return runner.Result{Result: r.result}, err
}

func (r *Runner) read(pairs []devcode.Pair, options harness.Options) (*harness.Result, error) {
	result := &harness.Result{Format: harness.Resources}
	for _, pair := range pairs {
		if f := [2]*devcode.Function{side.Base: pair.Base, side.Head: pair.Head}[r.Side]; f != nil {
			result.Measurements = append(result.Measurements, f.Measurements(report.JoinName(pair.Arch, pair.Name), options)...)
		}
	}
	if r.GatingOnly {
		result.Measurements = slices.DeleteFunc(result.Measurements, func(m harness.Measurement) bool { return !m.Gates && m.Better != harness.Equal })
	}
	if !slices.ContainsFunc(result.Measurements, func(m harness.Measurement) bool { return m.Gates }) {
		return nil, fmt.Errorf("%w: no metric of its device functions gates: name one in the kernel's entry, such as `metrics: {scratch: {gate: true}}`", harness.ErrConfig)
	}
	return result, nil
}

// Program implements [runner.Runner].
func (r *Runner) Program() *program.Program { return nil }

// Log implements [runner.Runner].
func (r *Runner) Log() string { return "" }

// Close implements [runner.Runner].
func (r *Runner) Close() error { return nil }

// EaseSpills returns g with a higher threshold for the spills of the kernel id.
// The policy's own rules come later, and so win.
func EaseSpills(g config.Gate, id string) config.Gate {
	var rules []config.Rule
	for _, metric := range devcode.Metrics() {
		if devcode.Costly(metric) {
			rules = append(rules, config.Rule{Match: id + "/*", Metric: metric, Threshold: max(spillThreshold, g.Threshold)})
		}
	}
	g.Rules = append(rules, g.Rules...)
	return g
}

// judged returns the pairs that get cases. A function that is gone has none,
// unless its whole architecture is, which leaves that unchecked.
func judged(pairs []devcode.Pair) []devcode.Pair {
	inHead := map[string]bool{}
	for _, p := range pairs {
		inHead[p.Arch] = inHead[p.Arch] || p.Head != nil
	}
	many := len(pairs) > maxFunctionCases
	kept := map[[2]string]bool{}
	return slices.DeleteFunc(pairs, func(p devcode.Pair) bool {
		var kind string
		switch {
		case p.Head == nil && inHead[p.Arch]:
			return true
		case !many, p.Base != nil && p.Head != nil && p.Differs(), p.Base == nil && spills(p.Head):
			return false
		case p.Base == nil:
			kind = "added"
		case p.Head == nil:
			kind = "removed"
		}
		// One kernel of each kind stands for the rest, to show that they were read.
		_, isKernel := cmp.Or(p.Base, p.Head).Usage[devcode.Scratch]
		key := [2]string{p.Arch, kind}
		drop := kept[key] || !isKernel
		kept[key] = kept[key] || isKernel
		return drop
	})
}

func spills(f *devcode.Function) bool {
	return f.Usage[devcode.SpillStores]+f.Usage[devcode.VGPRSpills] > 0
}
