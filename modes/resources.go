package modes

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/org/magpie-action/internal/config"
	"github.com/org/magpie-action/internal/plain"
	"github.com/org/magpie-action/internal/read/devcode"
	"github.com/org/magpie-action/internal/read/harness"
	"github.com/org/magpie-action/internal/sampler"
	"github.com/org/magpie-action/internal/worker"
	"github.com/org/magpie-action/internal/worker/program"
	"github.com/org/magpie-action/report"
)

const (
	// spillThreshold is the least growth that blocks a function that spilled
	// already. Any edit of one moves its spills by a few slots.
	spillThreshold = 0.25
	// Past maxFunctionCases functions, only those that differ get cases, since
	// every case raises the bar for the timed ones of the same run.
	maxFunctionCases = 100
	// maxResources bounds the functions that the report has for one kernel, and
	// maxFunctionName the bytes of each one's name there.
	maxResources    = 200
	maxFunctionName = 2048
)

// resourceHalf returns a half that reads the built files, and runs nothing.
func (p *planner) resourceHalf([]config.Binding) (*half, error) {
	r, h := p.run, &half{side: p.side, options: p.entry.Output}
	r.easeSpillRules(p.entry.ID)
	var result *harness.Result
	h.direct = func(context.Context) (*harness.Result, time.Duration, error) {
		var err error
		if result == nil {
			result, err = r.readResources(h)
		}
		return result, 0, err
	}
	return h, nil
}

// easeSpillRules puts the defaults ahead of the policy's rules, which so win.
func (r *run) easeSpillRules(id string) {
	g := &r.task.Gate
	for _, metric := range devcode.Metrics() {
		rule := config.Rule{Match: id + "/*", Metric: metric, Threshold: max(spillThreshold, g.Threshold)}
		if devcode.Costly(metric) && !slices.Contains(g.Rules, rule) {
			g.Rules = append([]config.Rule{rule}, g.Rules...)
		}
	}
}

// owner returns the command that h is a half of, and which half.
func (r *run) owner(h *half) (*command, sampler.Side, bool) {
	for _, k := range r.kernels {
		for _, c := range k.commands {
			if i := slices.Index(c.halves[:], h); i >= 0 {
				return c, sampler.Side(i), true
			}
		}
	}
	return nil, 0, false
}

// readResources returns a side's functions as measurements. It looks at the other
// side too, so that a function that was renamed or removed is no lost case.
func (r *run) readResources(h *half) (*harness.Result, error) {
	c, which, ok := r.owner(h)
	if !ok {
		return nil, fmt.Errorf("bench_format: resources has no use in the mode %s", r.task.Mode)
	}
	var code [2][]devcode.Function
	var err error
	if code[which], err = r.deviceCode(c, which); err != nil {
		return nil, &program.Fault{Reason: "no valid number: " + err.Error()}
	}
	if other := 1 - which; c.halves[other] != nil && c.kernel.fault[other] == nil {
		if functions, err := r.deviceCode(c, other); err == nil { // its own half tells of an error
			code[other] = functions
		}
	}
	result := &harness.Result{Format: harness.Resources}
	for _, pair := range judged(devcode.Compare(code[base], code[head])) {
		if f := [2]*devcode.Function{base: pair.Base, head: pair.Head}[which]; f != nil {
			result.Measurements = append(result.Measurements, f.Measurements(joinName(pair.Arch, pair.Name), h.options)...)
		}
	}
	if r.task.Mode == worker.Compare {
		// The report's table of functions shows the rest, and only once.
		result.Measurements = slices.DeleteFunc(result.Measurements, func(m harness.Measurement) bool { return !m.Gates && m.Better != harness.Equal })
	}
	if !slices.ContainsFunc(result.Measurements, func(m harness.Measurement) bool { return m.Gates }) {
		return nil, fmt.Errorf("%w: no metric of its device functions gates: name one in the kernel's entry, such as `metrics: {scratch: {gate: true}}`", harness.ErrConfig)
	}
	return result, nil
}

// judged returns the pairs that get cases. A function that is gone has none,
// unless its whole architecture is, which leaves that unchecked.
func judged(pairs []devcode.Pair) []devcode.Pair {
	inHead := map[string]bool{}
	for _, p := range pairs {
		inHead[p.Arch] = inHead[p.Arch] || p.Head != nil
	}
	many, kept := len(pairs) > maxFunctionCases, map[[2]string]bool{}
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

// explainResources adds to k.info how the device functions of a kernel that moved differ.
func (r *run) explainResources(k *kernel, cases []report.Case) {
	if k.Head == nil || !k.Head.HasDeviceCode() || !k.Base.HasDeviceCode() || k.Head.Serving != nil || k.fault != [2]*program.Fault{} {
		return
	}
	var differing []devcode.Pair
	seen := map[string]bool{}
	for _, c := range k.commands {
		if !c.ready() || !k.Head.CompileOnly() && !slices.ContainsFunc(cases, c.moved) {
			continue
		}
		pairs, err := r.compareCode(c)
		if err != nil {
			r.say(worker.StageExplain, "%s: %v", c.id(), err)
			continue
		}
		for _, p := range slices.DeleteFunc(pairs, func(p devcode.Pair) bool { return !p.Differs() }) {
			// Cells often share their files.
			if key := fmt.Sprint(resource(p)); !seen[key] {
				seen[key], differing = true, append(differing, p)
			}
		}
	}
	devcode.SortByWeight(differing)
	for _, p := range differing[:min(len(differing), maxResources)] {
		k.info.Resources = append(k.info.Resources, resource(p))
	}
	if k.Head.CompileOnly() {
		r.warnOfNewSpills(k, differing)
	}
}

// moved reports whether the case is one of c's, and has become worse or better.
func (c *command) moved(of report.Case) bool {
	return (of.Verdict == report.Regression || of.Verdict == report.Improvement) &&
		(c.name == "" || of.Name == c.name || strings.HasPrefix(of.Name, c.name+"/"))
}

func (r *run) compareCode(c *command) ([]devcode.Pair, error) {
	var code [2][]devcode.Function
	for _, which := range []sampler.Side{base, head} {
		var err error
		if code[which], err = r.deviceCode(c, which); err != nil {
			return nil, fmt.Errorf("%s: %w", c.halves[which].side.name, err)
		}
	}
	// A cached folder may also hold what was built for kernels that are not in this run.
	inHead := map[string]bool{}
	for _, f := range code[head] {
		inHead[f.File] = true
	}
	return slices.DeleteFunc(devcode.Compare(code[base], code[head]), func(p devcode.Pair) bool {
		return p.Head == nil && !inHead[p.Base.File]
	}), nil
}

func resource(p devcode.Pair) report.Resource {
	res := report.Resource{Function: plain.Truncate(p.Name, maxFunctionName), Arch: p.Arch, File: cmp.Or(p.Head, p.Base).File}
	if p.Base != nil {
		res.Base = p.Base.Usage
	}
	if p.Head != nil {
		res.Head = p.Head.Usage
	}
	if p.Base != nil && p.Head != nil && p.Base.Name != p.Head.Name {
		res.Renamed = plain.Truncate(p.Head.Name, maxFunctionName)
	}
	return res
}

// warnOfNewSpills tells of functions that spill, and have no base to be held to.
func (r *run) warnOfNewSpills(k *kernel, pairs []devcode.Pair) {
	if i := slices.IndexFunc(pairs, func(p devcode.Pair) bool { return p.Base == nil && spills(p.Head) }); i >= 0 {
		r.warn("%s: the new device function %s spills registers on %s", k.info.ID, plain.Shorten(plain.Line(pairs[i].Name), 120), pairs[i].Arch)
	}
}
