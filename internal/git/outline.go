package git

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/org/magpie-action/internal/tree"
)

// An Outline is a tree as git holds it, for finding out what refers to what. Unlike
// [Repo.Files], it converts no file and downloads no submodule that has not changed.
type Outline struct {
	repo  *Repo
	id    string
	files []tree.File
}

// Outline lists a tree, less what [Repo.Exclude] leaves out. It enters only the
// submodules that hold one of changed, which comes from [Repo.Changed].
func (r *Repo) Outline(ctx context.Context, id string, changed []string) (*Outline, error) {
	l, err := r.list(ctx, id, "", func(path string) bool {
		first, unreadable := slices.BinarySearch(changed, path+"/")
		return !unreadable && first < len(changed) && strings.HasPrefix(changed[first], path+"/")
	})
	if err != nil {
		return nil, err
	}
	files, err := l.files(ctx)
	return &Outline{r, id, files}, err
}

// Files returns the files, sorted by path and with no sizes. A submodule that was not
// entered is listed by its path and a slash.
func (o *Outline) Files() []tree.File { return o.files }

// Read calls each with the content of those of files that have at most limit bytes.
func (o *Outline) Read(ctx context.Context, files []tree.File, limit int64, each func(tree.File, []byte)) error {
	if len(files) > 1 {
		if err := o.repo.prefetch(ctx, o.id, blobsOf(files)); err != nil {
			return err
		}
	}
	// Past this many files, starting a git that streams them beats asking for each.
	const worthAProcess = 100
	if len(files) > worthAProcess {
		return o.repo.Read(ctx, files, func(f tree.File, content io.Reader) error {
			data, err := io.ReadAll(io.LimitReader(content, limit+1))
			if err == nil && int64(len(data)) <= limit {
				each(f, data)
			}
			return err
		})
	}
	for _, f := range files {
		switch obj, err := o.repo.objects.get(ctx, f.Blob, limit); {
		case err == nil:
			each(f, obj.data)
		case !errors.Is(err, errTooLarge):
			return fmt.Errorf("reading %q: %w", f.Path, err)
		}
	}
	return nil
}
