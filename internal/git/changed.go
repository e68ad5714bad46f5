package git

import (
	"cmp"
	"context"
	"slices"
)

// Changed returns the sorted paths of the files that differ between two trees,
// in content or mode. A renamed file is listed under both names. A submodule
// gives its changed files, or its own path and a slash when it cannot be read
// or is excluded: then any file within it may have changed.
func (r *Repo) Changed(ctx context.Context, treeA, treeB string) ([]string, error) {
	d := differ{repo: r}
	d.exclude, _ = r.settings()
	if err := d.folders(ctx, "", treeA, treeB); err != nil {
		return nil, err
	}
	slices.Sort(d.paths)
	return d.paths, nil
}

type differ struct {
	repo    *Repo
	exclude []string
	seen    [2]budget
	paths   []string
}

func (d *differ) folders(ctx context.Context, dir, treeA, treeB string) error {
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
			if err := d.entries(ctx, join(dir, cmp.Or(a.name, b.name)), a, b); err != nil {
				return err
			}
		}
	}
	return nil
}

func (d *differ) entries(ctx context.Context, path string, a, b entry) error {
	if a.isFile() || b.isFile() {
		d.paths = append(d.paths, path)
	}
	var trees [2]string
	for i, e := range []entry{a, b} {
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
	return d.folders(ctx, path, trees[0], trees[1])
}
