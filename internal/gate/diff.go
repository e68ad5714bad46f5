package gate

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/org/magpie-action/internal/config"
	"github.com/org/magpie-action/internal/gate/depend"
	"github.com/org/magpie-action/internal/glob"
	"github.com/org/magpie-action/internal/tree"
)

const (
	maxChangedFiles = 20 // of a kernel, in the report
	maxReasons      = 20 // for selecting kernels beyond their paths, in the report
)

// A diff answers, for each kernel, whether the changed files can bear on it.
type diff struct {
	c *change
	// index holds the changed files, and submodules those in which anything may have changed.
	index      *glob.Index
	submodules []string

	// prose holds the changed documentation and code the rest, less what is excluded.
	prose, code []string
	// proseGraph and codeGraph are nil until they are needed.
	proseGraph, codeGraph *depend.Graph

	// reasons lists why kernels were selected beyond their paths, and kernels those of each reason.
	reasons []string
	kernels map[string][]string
}

// newDiff returns the diff of the change's head, given its changed files in order.
func newDiff(c *change, changed []string) *diff {
	d := &diff{c: c, kernels: map[string][]string{}}
	var files []string
	for _, name := range changed {
		if strings.HasSuffix(name, "/") {
			d.submodules = append(d.submodules, name)
		} else {
			files = append(files, name)
		}
		switch {
		case glob.Path(c.policy.Exclude, strings.TrimSuffix(name, "/")):
		case tree.IsProse(name):
			d.prose = append(d.prose, name)
		default:
			d.code = append(d.code, name)
		}
	}
	d.index = glob.NewIndex(files)
	return d
}

// inPaths returns the first of the changed files that are among the kernel's paths in any
// of the configs, and whether an entry has no paths and so is always selected.
func (d *diff) inPaths(id string, configs ...*config.File) (files []string, always bool) {
	for _, f := range slices.Compact(configs) {
		k, ok := f.Kernel(id)
		if !ok {
			continue
		}
		always = always || len(k.Paths) == 0
		for _, patterns := range depend.PathLists(k, f.Builds) {
			files = slices.Concat(files, d.index.Select(patterns, maxChangedFiles), depend.Submodules(patterns, d.submodules))
		}
	}
	slices.Sort(files)
	files = slices.Compact(files)
	return files[:min(len(files), maxChangedFiles)], always
}

// beyondPaths reports whether the change may bear on a kernel although it touches none of
// its paths, and returns the file that does if one is known. Documentation counts only
// where the entry itself names it, so a change to that alone lists and reads no tree.
func (d *diff) beyondPaths(ctx context.Context, k config.Kernel, builds map[string]config.Build) (files []string, selected bool, err error) {
	if err := d.makeGraphs(ctx); err != nil {
		return nil, false, err
	}
	if d.codeGraph != nil {
		if dead := d.codeGraph.DeadGlobs(k, builds); len(dead) > 0 {
			d.explain(k.ID, fmt.Sprintf("selected because %q in paths matches no file: correct it or remove it", dead[0]))
			return nil, true, nil
		}
	}
	for _, g := range []*depend.Graph{d.proseGraph, d.codeGraph} {
		if g == nil {
			continue
		}
		if lead, err := g.Trace(k, builds); err != nil {
			return nil, false, err
		} else if lead != nil {
			d.explain(k.ID, fmt.Sprintf("selected by %v, and paths leaves out", lead))
			return []string{lead.File}, true, nil
		}
	}
	return nil, false, ctx.Err()
}

// makeGraphs makes the graph of each kind of file that has changed, once.
func (d *diff) makeGraphs(ctx context.Context) (err error) {
	if d.proseGraph == nil && len(d.prose) > 0 {
		if d.proseGraph, err = depend.New(ctx, nil, d.prose); err != nil {
			return err
		}
	}
	if d.codeGraph != nil || len(d.code) == 0 {
		return nil
	}
	outline, err := d.c.repo.Outline(ctx, d.c.head.Tree, d.code)
	if err == nil {
		d.codeGraph, err = depend.New(ctx, outline, d.code)
	}
	return err
}

func (d *diff) explain(id, reason string) {
	if d.kernels[reason] == nil {
		d.reasons = append(d.reasons, reason)
	}
	d.kernels[reason] = append(d.kernels[reason], id)
}

// notes says why kernels were selected beyond their paths.
func (d *diff) notes() (notes []string) {
	for i, reason := range d.reasons {
		if i == maxReasons {
			return append(notes, "more kernels were selected by files that their paths leave out")
		}
		notes = append(notes, firstOf(d.kernels[reason])+": "+reason)
	}
	return notes
}

// firstOf lists some names, and counts the rest.
func firstOf(names []string) string {
	const most = 10
	if len(names) <= most {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
}
