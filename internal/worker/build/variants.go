package build

import (
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/org/magpie-action/internal/worker/workspace"
)

// Variants builds kernels that share one folder, in order, and keeps them from
// running each other's code.
//
// Their builds may write the same files, since AMD's Magpie finishes one variant
// before it builds the next. Here their runs alternate, so each build's files are
// copied to a new folder in scratch, and each variant's side puts its own back
// ahead of a run. restore leaves the folder as the last build did.
func Variants(ctx context.Context, kernels []*Solo, scratch string) (restore func() error, err error) {
	store, err := newVersionStore(scratch)
	if err != nil {
		return nil, err
	}
	restore = func() error { return store.restore(store.latest) }
	variants := make([]*variant, len(kernels))
	builders := 0
	for i, k := range kernels {
		v := &variant{Solo: k, index: i, store: store}
		k.Entry.Side.Before = func() error { return store.restore(v.view) }
		variants[i] = v
		if v.recipes() != "" {
			builders++
		}
	}
	previous := view{}
	for _, v := range variants {
		v.view = maps.Clone(previous)
		previous = v.view
		err := v.Build(ctx)
		if err == nil && builders > 1 {
			err = v.keepFiles()
		}
		if err != nil {
			return nil, errors.Join(err, restore())
		}
	}
	for _, v := range variants {
		if v.Fault == nil {
			if err := v.getOwnCode(ctx, variants); err != nil {
				return nil, errors.Join(err, restore())
			}
		}
	}
	for i, v := range variants {
		for _, earlier := range variants[:i] {
			if v.Fault == nil && earlier.Fault == nil && v.runsAs() == earlier.runsAs() {
				v.checkDiffersFrom(earlier)
			}
		}
	}
	return restore, nil
}

// A variant is a kernel with its view of the built files.
type variant struct {
	*Solo
	index int
	store *versionStore
	view  view
}

func (v *variant) id() string { return v.Entry.ID }

// intermediate reports whether a file serves only to build others.
func intermediate(path string) bool {
	return slices.Contains([]string{".o", ".obj", ".a", ".d", ".pyc"}, filepath.Ext(path))
}

// wrote returns what the variant's compile commands wrote, by absolute path.
func (v *variant) wrote() workspace.Made {
	all := workspace.Made{}
	for _, j := range v.Builder.own {
		for name, p := range j.wrote {
			// A relative name is in the variant's own home, which no other uses.
			if filepath.IsAbs(name) && !v.store.logs[name] {
				all[name] = p
			}
		}
	}
	return all
}

// keepFiles stores what the variant has just built, and adds it to its view.
func (v *variant) keepFiles() error {
	named := v.runFiles()
	for _, j := range v.Builder.own {
		named = append(named, j.watch...)
	}
	for path, p := range v.wrote() {
		if !intermediate(path) {
			if err := v.store.keep(v.view, path, p.Hash, !p.Program && !slices.Contains(named, path)); err != nil {
				return err
			}
		}
	}
	return nil
}

// recipes identifies how the variant is compiled, and is empty if it is not.
func (v *variant) recipes() string { return v.Builder.own.Recipes() }

// sourceVar holds the file of a variant that the command line named.
const sourceVar = "MAGPIE_SOURCE"

// runsAs identifies how the variant is run.
func (v *variant) runsAs() string {
	e := v.Entry
	env := maps.Clone(e.Env)
	if !strings.Contains(e.Testcase.Text()+" "+e.Bench.Text(), sourceVar) {
		delete(env, sourceVar)
	}
	var sources []string
	if e.UsesRunner() {
		sources = e.SourceFiles
	}
	return workspace.Digest(e.Testcase, e.Bench, filepath.Clean(e.WorkingDir), env, e.Python, sources)
}

// getOwnCode deals with a variant that built no code, and runs a program that
// another's build wrote. Either make took that for up to date, and must build
// again without it, or the variant is meant to run what an earlier one built.
func (v *variant) getOwnCode(ctx context.Context, variants []*variant) error {
	for path, p := range v.wrote() {
		if p.Program || intermediate(path) {
			return nil
		}
	}
	runs := v.runFiles()
	for _, other := range variants {
		theirs := other.wrote()
		i := slices.IndexFunc(runs, func(path string) bool { return theirs[path].Program })
		switch {
		case i < 0:
			continue
		case v.recipes() == other.recipes():
			maps.Copy(v.view, other.view)
		case v.recipes() != "":
			return v.buildWithout(ctx, other)
		case other.index > v.index:
			v.fail("the compile_command of %s replaced %s, which %s runs", other.id(), runs[i], v.id())
		}
		return nil
	}
	return nil
}

// buildWithout removes the code that other built, and builds v again.
func (v *variant) buildWithout(ctx context.Context, other *variant) error {
	for path, p := range other.wrote() {
		if p.Program || intermediate(path) {
			if err := os.Remove(path); err != nil && !errors.Is(err, os.ErrNotExist) {
				return err
			}
			v.store.contested[path] = true
		}
	}
	if err := v.Build(ctx); err != nil || v.Fault != nil {
		return err
	}
	if len(v.wrote()) == 0 {
		v.fail("the compile_command of %s wrote nothing, so it would run what was built for %s", v.id(), other.id())
	}
	return v.keepFiles()
}

func (v *variant) fail(format string, args ...any) {
	v.Fault = overlapFault(format, args...)
	v.Fault.Reason = v.Entry.Side.Relative(v.Fault.Reason)
}

// checkDiffersFrom looks at two variants that run the same command in one folder,
// and so can differ only in what they built.
func (v *variant) checkDiffersFrom(other *variant) {
	for _, pair := range [][2]*variant{{v, other}, {other, v}} {
		a, b := pair[0], pair[1]
		if a.recipes() != b.recipes() && a.recipes() != "" && len(a.wrote()) == 0 {
			a.fail("the compile_command of %s wrote nothing, and it runs the same command as %s", a.id(), b.id())
			return
		}
	}
	built := v.wrote()
	runs := v.runFiles()
	maps.Copy(built, other.wrote())
	var differing []string // files that are no programs, and that no command names
	for _, path := range slices.Sorted(maps.Keys(built)) {
		switch {
		case v.view[path] == other.view[path]:
		case built[path].Program, slices.Contains(runs, path):
			return
		default:
			differing = append(differing, path)
		}
	}
	log := v.Builder.log
	if len(differing) == 0 {
		log.Warn("%s and %s run the same command on the same built files, so one program is measured against itself", other.id(), v.id())
	} else {
		log.Warn("%s and %s run the same command, and their builds differ in no program: unless it reads %s, one program is measured against itself",
			other.id(), v.id(), v.Entry.Side.Relative(differing[0]))
	}
}
