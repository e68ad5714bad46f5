package workspace

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/org/magpie-action/internal/tree"
	"github.com/org/magpie-action/internal/worker/named"
	"github.com/org/magpie-action/internal/worker/opens"
)

// Prepare readies the folder for the builds in recipes, which maps a digest of each
// one's entry to its name. If it had to drop earlier builds, why says why.
//
// Builds are kept only while nothing that they read has changed, except for edits
// to the sources of a compiled language. After those the builds must run again, on
// what they left in the cache folder, and [Dir.Seal] checks that they took them in.
func (d *Dir) Prepare(ctx context.Context, source tree.Source, recipes map[string]string) (why string, err error) {
	old := readRecord(d.Path)
	d.listing = load[listing](filepath.Join(d.Path, listingFile))
	d.history = load[history](filepath.Join(d.Path, historyFile))
	d.recipes = recipes
	d.record = old
	if why = d.doubt(old); why != "" || old.Tree == "" {
		return why, d.Empty(ctx, source)
	}
	if err := d.unseal(); err != nil {
		return "", err
	}
	// Nothing is known of what went into the files that runs have added.
	if err := d.prune(d.list(cacheDir), d.history.Cache); err != nil {
		return "", err
	}
	if old.Tree == d.want.Tree {
		if whole, err := d.Reset(ctx, source); whole || err != nil {
			return "", err
		}
		if !d.history.cachesFiles() {
			return "a file that it made has been altered", d.Empty(ctx, source)
		}
	}
	d.history.Incremental = true
	clear(d.history.Built)
	return "", d.checkout(ctx, source)
}

// Empty leaves the folder with its tree alone, as if it were new.
func (d *Dir) Empty(ctx context.Context, source tree.Source) error {
	d.history = history{}
	if err := d.unseal(); err != nil {
		return err
	}
	cache := filepath.Join(d.Path, cacheDir)
	if err := removeAll(cache); err != nil {
		return err
	}
	if err := os.Mkdir(cache, 0o755); err != nil {
		return err
	}
	used := len(d.listing) > 0
	if err := d.checkout(ctx, source); err != nil || !used {
		return err
	}
	return d.touchSources()
}

// unseal records that the folder is about to change, so that it is not reused
// after a kill.
func (d *Dir) unseal() error {
	old := d.record
	d.record = d.want
	d.record.Tree = ""
	d.record.Size = old.Size
	d.record.Repeats = old.Repeats
	d.record.Used = time.Now()
	return d.saveRecord()
}

// doubt returns why what earlier runs left cannot be built on. It returns "" if
// it can, or if they left nothing.
func (d *Dir) doubt(old record) string {
	h := &d.history
	switch {
	case old.Used.IsZero():
		return ""
	case old.Tree == "" || old.Project != d.want.Project:
		return "the last build failed or was cut short"
	case h.Tree != old.Tree || len(d.listing) == 0:
		return "the record of the last build is damaged"
	}
	for recipe, name := range h.Recipes {
		if !d.wants(recipe) && slices.Contains(slices.Collect(maps.Values(d.recipes)), name) {
			return "the entry of " + name + " changed"
		}
	}
	if name := d.changedVariable(); name != "" {
		return "the variable " + name + " changed"
	}
	if old.Toolchain != d.want.Toolchain {
		return "the installed tools or libraries changed"
	}
	for _, path := range slices.Sorted(maps.Keys(h.Outside)) {
		if !h.Outside[path].holds(path) {
			return path + " changed"
		}
	}
	sameTree := old.Tree == d.want.Tree
	for name, e := range h.Cache {
		// A run may rewrite a log or a table there, which only a further build would read.
		// Cargo rewrites its dependency files at every run.
		matters := e.Stamp.Program || named.IsCode(name) || !sameTree && path.Ext(name) != ".d"
		if now, _ := stampOf(d.Abs(name)); matters && !e.Stamp.Dir && now != e.Stamp {
			return shown(name) + " was altered after the build"
		}
	}
	if sameTree {
		return ""
	}
	return d.untrackedChange()
}

// untrackedChange describes a change to the tree that an incremental build might
// miss, or returns "". Build tools go by the times of files that they already know.
func (d *Dir) untrackedChange() string {
	h := &d.history
	gone := maps.Clone(h.Sources)
	listsHeaders := h.listsHeaders()
	hasNew := slices.ContainsFunc(slices.Collect(maps.Keys(d.recipes)), func(recipe string) bool { return !h.ran(recipe) })
	ignoresProse := h.cachesFiles() && !h.Blind && !h.readsProse()
	for _, f := range d.sources {
		was, existed := gone[f.Path]
		delete(gone, f.Path)
		now := version{f.Blob, f.Mode}
		_, opened := h.Reads[filepath.Join(srcDir, f.Path)]
		switch {
		case !existed && ignoresProse && tree.IsProse(f.Path):
		case !existed:
			return f.Path + " was added"
		case was == now:
		case !h.cachesFiles() || h.Blind || was.Mode != f.Mode || f.Mode == tree.Symlink:
			return f.Path + " changed"
		case !opened:
		case !named.IsSource(f.Path):
			return f.Path + " changed, which is not a compiled source"
		case named.IsHeader(f.Path) && !listsHeaders:
			return f.Path + " changed, and the build keeps no dependency files"
		case hasNew: // its reads could not be told from those that are owed
			return f.Path + " changed, and there is a further build"
		}
	}
	maps.DeleteFunc(gone, func(name string, _ version) bool { return ignoresProse && tree.IsProse(name) })
	if len(gone) > 0 {
		return slices.Min(slices.Collect(maps.Keys(gone))) + " was removed"
	}
	return ""
}

// missed returns why the builds that have just run may have made something
// else than they would have in an empty folder, or "".
func (d *Dir) missed(reads opens.Counts, built map[string]Made) string {
	h := &d.history
	if len(h.Made) == 0 {
		return ""
	}
	if reads == nil {
		return "what the build read could not be watched"
	}
	// A tool that knows what depends on a file has all of that read it again.
	for _, name := range d.changedCode(built) {
		if reads[name] < h.Reads[name] {
			return shown(name) + " changed, and not all that had read it was built again"
		}
	}
	for recipe, made := range h.Made {
		if d.wants(recipe) {
			continue
		}
		for name := range made {
			if reads.Has(name) {
				return fmt.Sprintf("it used %s, which another entry had made", shown(name))
			}
		}
		for own, made := range built {
			if len(made) == 0 && !h.ran(own) {
				return "it found nothing to do after another entry's build"
			}
		}
	}
	return ""
}

// changedCode lists the sources, headers and objects that differ from those of
// the last sealed build.
func (d *Dir) changedCode(built map[string]Made) (names []string) {
	for _, f := range d.sources {
		if d.history.Sources[f.Path].Blob != f.Blob {
			names = append(names, filepath.Join(srcDir, f.Path))
		}
	}
	for recipe, made := range built {
		for name, p := range made {
			if named.IsCode(name) && p.Hash != d.history.Made[recipe][name].Hash {
				names = append(names, name)
			}
		}
	}
	return names
}

func (d *Dir) wants(recipe string) bool {
	_, ok := d.recipes[recipe]
	return ok
}

// readsProse reports whether the builds have opened any documentation.
func (h *history) readsProse() bool {
	for name := range h.Reads {
		if inTree, ok := strings.CutPrefix(name, srcDir+"/"); ok && tree.IsProse(inTree) {
			return true
		}
	}
	return false
}

// listsHeaders reports whether compilers have left their lists of headers in the cache folder.
func (h *history) listsHeaders() bool {
	for name, e := range h.Cache {
		if !e.Stamp.Dir && (path.Ext(name) == ".d" || path.Base(name) == ".ninja_deps") {
			return true
		}
	}
	return false
}

// shown returns the name of a file in a side's folder as a config would write it.
func shown(name string) string {
	if rest, ok := strings.CutPrefix(name, cacheDir+"/"); ok {
		return "${MAGPIE_CACHE}/" + rest
	}
	return strings.TrimPrefix(name, srcDir+"/")
}
