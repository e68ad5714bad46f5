package git

import (
	"context"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/org/magpie-action/internal/tree"
)

// relink makes relative each symbolic link that reaches a part of the tree by the
// checkout's full path. Both sides would otherwise read the user's own copy. The
// files are sorted by path.
func (r *Repo) relink(ctx context.Context, files []tree.File) error {
	for i, f := range files {
		if r.Bare || f.Mode != tree.Symlink {
			continue
		}
		obj, err := r.objects.get(ctx, f.Blob, maxObject)
		if err != nil {
			return fmt.Errorf("reading the symlink %q: %w", f.Path, err)
		}
		within, ok := strings.CutPrefix(path.Clean(string(obj.data))+"/", r.Root+"/")
		if !ok || !holds(files, within) {
			continue
		}
		target, _ := filepath.Rel(path.Dir(f.Path), path.Clean(within)) // both are relative
		git, err := r.writer()
		if err != nil {
			return err
		}
		blob, err := git.feed(ctx, target, "hash-object", "-w", "--stdin")
		if err != nil {
			return err
		}
		files[i].Blob = strings.TrimSpace(blob)
		files[i].Size = int64(len(target))
	}
	return nil
}

// holds reports whether sorted files have a file or a folder of a name, which is
// empty or ends in a slash.
func holds(files []tree.File, name string) bool {
	byPath := func(f tree.File, path string) int { return strings.Compare(f.Path, path) }
	_, isFile := slices.BinarySearchFunc(files, strings.TrimSuffix(name, "/"), byPath)
	first, _ := slices.BinarySearchFunc(files, name, byPath)
	return isFile || first < len(files) && strings.HasPrefix(files[first].Path, name)
}
