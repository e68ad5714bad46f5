// Package explain says why a GPU kernel's speed moved, from the device code that
// each side built: the registers, spills and memory of each function.
//
// [Resources] gives the functions that differ, once the verdicts are in. For a
// kernel that is only compiled, a [Runner] makes the same figures the cases.
// Package devcode reads the built files.
package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/org/magpie-action/internal/plain"
	"github.com/org/magpie-action/internal/read/devcode"
	"github.com/org/magpie-action/internal/worker"
	"github.com/org/magpie-action/internal/worker/side"
	"github.com/org/magpie-action/report"
)

const (
	// maxResources bounds the functions that the report has for one kernel, and
	// maxFunctionName the bytes of each one's name there.
	maxResources    = 200
	maxFunctionName = 2048
)

// A Cell holds each side's device code for one cell of a kernel's matrix.
type Cell struct {
	Name string
	// Code[side] is nil if the side does not run the cell.
	Code [2]*Code
}

// Resources returns the device functions that differ between the sides, the
// weightiest first. It looks at the cells in which one of the kernel's cases
// became better or worse, or at all of them for a kernel that is only compiled.
// Both sides of each cell have built.
func Resources(k *worker.Kernel, cells []*Cell, cases []report.Case, log *worker.Reporter) (resources []report.Resource) {
	if !k.Head.HasDeviceCode() || !k.Base.HasDeviceCode() {
		return nil
	}
	var differing []devcode.Pair
	seen := map[string]bool{}
	for _, c := range cells {
		if !k.Head.CompileOnly() && !slices.ContainsFunc(cases, c.moved) {
			continue
		}
		pairs, err := c.compare()
		if err != nil {
			log.Say(worker.StageExplain, "%s: %v", report.JoinName(k.ID(), c.Name), err)
			continue
		}
		for _, p := range pairs {
			// Cells often share their files.
			if key := fmt.Sprint(resource(p)); p.Differs() && !seen[key] {
				seen[key] = true
				differing = append(differing, p)
			}
		}
	}
	devcode.SortByWeight(differing)
	for _, p := range differing[:min(len(differing), maxResources)] {
		resources = append(resources, resource(p))
	}
	// A new function has no base to be held to.
	if i := slices.IndexFunc(differing, func(p devcode.Pair) bool { return p.Base == nil && spills(p.Head) }); i >= 0 && k.Head.CompileOnly() {
		log.Warn("%s: the new device function %s spills registers on %s", k.ID(), plain.Shorten(plain.Line(differing[i].Name), 120), differing[i].Arch)
	}
	return resources
}

// moved reports whether the case is one of c's, and has become worse or better.
func (c *Cell) moved(of report.Case) bool {
	return (of.Verdict == report.Regression || of.Verdict == report.Improvement) &&
		(c.Name == "" || of.Name == c.Name || strings.HasPrefix(of.Name, c.Name+"/"))
}

func (c *Cell) compare() ([]devcode.Pair, error) {
	var functions [2][]devcode.Function
	for which, code := range c.Code {
		var err error
		if functions[which], err = code.functions(); err != nil {
			return nil, fmt.Errorf("%s: %w", code.Entry.Side.Name, err)
		}
	}
	// A cached folder may also hold what was built for kernels that are not in this run.
	inHead := map[string]bool{}
	for _, f := range functions[side.Head] {
		inHead[f.File] = true
	}
	return slices.DeleteFunc(devcode.Compare(functions[side.Base], functions[side.Head]), func(p devcode.Pair) bool {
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
