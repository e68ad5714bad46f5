package git

import (
	"cmp"
	"context"
	"slices"
)

// Changed returns the sorted paths of the files that differ between checkouts of
// two trees: in content, in mode, or in what .gitattributes makes of them. A renamed
// file is listed under both names. A submodule gives its changed files, or its own
// path and a slash when it cannot be read, is excluded, or is checked out on one
// side alone: then any file within it may have changed.
func (r *Repo) Changed(ctx context.Context, treeA, treeB string) ([]string, error) {
	d := differ{repo: r}
	d.exclude, _ = r.settings()
	if err := d.modules(ctx, "", treeA, treeB); err != nil {
		return nil, err
	}
	slices.Sort(d.paths)
	return slices.Compact(d.paths), nil
}

type differ struct {
	repo    *Repo
	exclude []string
	seen    [2]budget
	paths   []string
}

// A modulePair is the two versions of one repository's tree.
type modulePair struct {
	sides [2]*module
	// attributesDiffer is set once a .gitattributes is found to have changed.
	attributesDiffer bool
}

// modules compares two trees of the repository at dir.
func (d *differ) modules(ctx context.Context, dir, treeA, treeB string) error {
	m := &modulePair{sides: [2]*module{{path: dir, tree: treeA}, {path: dir, tree: treeB}}}
	if err := d.folders(ctx, m, dir, treeA, treeB); err != nil || !m.attributesDiffer {
		return err
	}
	var of [2]map[string]attributes
	for i, side := range m.sides {
		l, err := d.repo.list(ctx, side.tree, dir, func(string) bool { return false })
		if err != nil {
			return err
		}
		c, err := d.repo.readAttributes(ctx, l.modules[0])
		if err != nil {
			return err
		}
		of[i] = c.of
	}
	d.paths = appendDiffering(d.paths, of[0], of[1], "")
	return nil
}

// appendDiffering appends the keys whose values differ between two maps, each with a suffix.
func appendDiffering[V comparable](paths []string, a, b map[string]V, suffix string) []string {
	for _, side := range []map[string]V{a, b} {
		for path := range side {
			if a[path] != b[path] {
				paths = append(paths, path+suffix)
			}
		}
	}
	return paths
}

func (d *differ) folders(ctx context.Context, m *modulePair, dir, treeA, treeB string) error {
	if treeA == treeB {
		return nil
	}
	as, errA := d.repo.folder(ctx, treeA, dir)
	bs, errB := d.repo.folder(ctx, treeB, dir)
	if err := cmp.Or(errA, errB, d.seen[0].spend(dir, as), d.seen[1].spend(dir, bs)); err != nil {
		return err
	}
	for len(as) > 0 || len(bs) > 0 {
		var a, b entry
		switch {
		case len(bs) == 0 || len(as) > 0 && as[0].name < bs[0].name:
			a, as = as[0], as[1:]
		case len(as) == 0 || bs[0].name < as[0].name:
			b, bs = bs[0], bs[1:]
		default:
			a, as, b, bs = as[0], as[1:], bs[0], bs[1:]
		}
		if a != b {
			if err := d.entries(ctx, m, join(dir, cmp.Or(a.name, b.name)), a, b); err != nil {
				return err
			}
		}
	}
	return nil
}

func (d *differ) entries(ctx context.Context, m *modulePair, path string, a, b entry) error {
	if a.isFile() || b.isFile() {
		d.paths = append(d.paths, path)
		m.attributesDiffer = m.attributesDiffer || cmp.Or(a.name, b.name) == ".gitattributes"
	}
	isModule := a.mode == gitlinkMode || b.mode == gitlinkMode
	var idle [2]map[string]bool
	if listsModules := path == join(m.sides[0].path, ".gitmodules"); isModule || listsModules {
		idle[0] = d.repo.idleModules(ctx, m.sides[0])
		idle[1] = d.repo.idleModules(ctx, m.sides[1])
		if listsModules {
			d.paths = appendDiffering(d.paths, idle[0], idle[1], "/")
		}
	}
	var trees [2]string
	for i, e := range []entry{a, b} {
		if e.mode == gitlinkMode && idle[i][path] {
			continue
		}
		readable := e.mode != gitlinkMode || !excludesAll(d.exclude, path)
		if readable {
			var err error
			trees[i], err = d.repo.treeOf(ctx, e, path)
			readable = err == nil
		}
		if !readable {
			d.paths = append(d.paths, path+"/")
			return ctx.Err()
		}
	}
	if isModule {
		return d.modules(ctx, path, trees[0], trees[1])
	}
	return d.folders(ctx, m, path, trees[0], trees[1])
}
