package git

import (
	"bytes"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/org/magpie-action/internal/tree"
	"github.com/org/magpie-action/internal/usage"
)

// The kinds of entry that are not files.
const (
	folderMode  tree.Mode = 0o040000
	gitlinkMode tree.Mode = 0o160000 // a submodule, whose id is a commit's
)

// Limits on a tree, far above real use. A few crafted objects that name each
// other can stand for billions of files.
const (
	maxEntries = 1_000_000
	maxPath    = 4096 // bytes, as on Linux
	maxLinks   = 40   // symlinks followed for one path, as on Linux
)

// An entry is one name in a folder. The zero entry is an absent one.
type entry struct {
	name string
	mode tree.Mode
	id   string
}

func (e entry) isFile() bool { return e.mode != 0 && e.mode != folderMode && e.mode != gitlinkMode }

// folder lists the tree with the given id, which is at dir, sorted by name. The
// empty id lists nothing.
func (r *Repo) folder(ctx context.Context, id, dir string) ([]entry, error) {
	if id == "" {
		return nil, nil
	}
	obj, err := r.objects.get(ctx, id+"^{tree}", maxObject)
	if err != nil {
		return nil, fmt.Errorf("reading tree %s: %w", short(id), err)
	}
	entries, ok := parseTree(obj.data, len(obj.id)/2)
	if !ok {
		return nil, fmt.Errorf("tree %s is malformed", short(obj.id))
	}
	slices.SortFunc(entries, func(a, b entry) int { return strings.Compare(a.name, b.name) })
	for i, e := range entries {
		// A name given twice can be a symlink and a folder to write through it.
		if !safeName(e.name) || i > 0 && e.name == entries[i-1].name || len(dir)+len(e.name) >= maxPath {
			return nil, usage.Errorf("the tree holds the path %.200q, which is not safe to check out: remove it from the commit", join(dir, e.name))
		}
	}
	return entries, nil
}

// parseTree reads records of an octal mode, a space, a name, a NUL and a hash.
func parseTree(data []byte, hashLen int) (entries []entry, ok bool) {
	for len(data) > 0 {
		head, rest, _ := bytes.Cut(data, []byte{0})
		octal, name, _ := strings.Cut(string(head), " ")
		bits, err := strconv.ParseUint(octal, 8, 32)
		if err != nil || len(rest) < hashLen {
			return nil, false
		}
		mode := tree.Mode(bits) &^ 0o7777
		switch {
		case mode == folderMode, mode == gitlinkMode, mode == tree.Symlink:
		case mode != tree.Regular&^0o777:
			return nil, false
		case bits&0o100 != 0:
			mode = tree.Executable
		default:
			mode = tree.Regular // old trees have modes such as 100664
		}
		entries = append(entries, entry{name, mode, hex.EncodeToString(rest[:hashLen])})
		data = rest[hashLen:]
	}
	return entries, true
}

// safeName refuses a name that leads out of its folder or plants a repository
// there. macOS ignores both case and some invisible characters in names.
func safeName(name string) bool {
	visible := strings.Map(func(r rune) rune {
		if r > unicode.MaxASCII && unicode.Is(unicode.Cf, r) {
			return -1
		}
		return r
	}, name)
	return name != "" && name != "." && name != ".." && !strings.Contains(name, "/") && !strings.EqualFold(visible, ".git")
}

// join is path.Join without the cleaning, which would hide an unsafe name.
func join(dir, name string) string {
	if dir == "" {
		return name
	}
	return dir + "/" + name
}

// ReadFile returns the content of the file at path, from the root of a tree. It
// follows symlinks that stay within the tree. The error wraps [fs.ErrNotExist]
// when there is no such file, and only then.
func (r *Repo) ReadFile(ctx context.Context, treeID, path string, limit int64) ([]byte, error) {
	e, err := r.lookUp(ctx, treeID, path)
	if err != nil {
		return nil, err
	}
	if !e.isFile() {
		return nil, usage.Errorf("%s is a folder: name a file", path)
	}
	obj, err := r.objects.get(ctx, e.id, limit)
	switch {
	case errors.Is(err, errTooLarge):
		return nil, usage.Errorf("%s has %d bytes, and the limit is %d", path, obj.size, limit)
	case err != nil:
		return nil, fmt.Errorf("reading %s: %w", path, err)
	}
	return obj.data, nil
}

// lookUp finds the entry at path as the kernel would in a checkout.
func (r *Repo) lookUp(ctx context.Context, treeID, path string) (entry, error) {
	absent := &fs.PathError{Op: "read", Path: path, Err: fs.ErrNotExist}
	outside := usage.Errorf("%s leads out of the repository: keep the file within it", path)
	trail := []entry{{mode: folderMode, id: treeID}}
	todo := strings.Split(path, "/")
	for links := 0; len(todo) > 0; {
		name := todo[0]
		todo = todo[1:]
		switch {
		case trail[len(trail)-1].isFile():
			return entry{}, absent
		case name == "" || name == ".":
			continue
		case name == ".." && len(trail) == 1:
			return entry{}, outside
		case name == "..":
			trail = trail[:len(trail)-1]
			continue
		}
		e, err := r.child(ctx, trail, name)
		switch {
		case err != nil:
			return entry{}, err
		case e.mode == 0:
			return entry{}, absent
		case e.mode != tree.Symlink:
			trail = append(trail, e)
			continue
		}
		if links++; links > maxLinks {
			return entry{}, usage.Errorf("%s is a loop of symlinks: point it at a file", path)
		}
		target, err := r.objects.get(ctx, e.id, maxPath)
		if err != nil {
			return entry{}, fmt.Errorf("reading the symlink to %s: %w", path, err)
		}
		if bytes.HasPrefix(target.data, []byte("/")) {
			return entry{}, outside
		}
		todo = append(strings.Split(string(target.data), "/"), todo...)
	}
	return trail[len(trail)-1], nil
}

// child returns the entry with a name in the last of a trail of folders.
func (r *Repo) child(ctx context.Context, trail []entry, name string) (entry, error) {
	dir := ""
	for _, e := range trail {
		dir = join(dir, e.name)
	}
	id, err := r.treeOf(ctx, trail[len(trail)-1], dir)
	if err != nil {
		return entry{}, err
	}
	entries, err := r.folder(ctx, id, dir)
	if i := slices.IndexFunc(entries, func(e entry) bool { return e.name == name }); i >= 0 {
		return entries[i], nil
	}
	return entry{}, err
}

// treeOf returns the id of the tree within the entry at path, or "" for a file.
func (r *Repo) treeOf(ctx context.Context, e entry, path string) (string, error) {
	switch e.mode {
	case folderMode:
		return e.id, nil
	case gitlinkMode:
		return r.submodule(ctx, path, e.id)
	}
	return "", nil
}

// A budget counts the entries that one walk has seen. A very long path counts
// as several, which bounds the memory that they take.
type budget int

func (b *budget) spend(dir string, entries []entry) error {
	for _, e := range entries {
		*b += budget(1 + (len(dir)+len(e.name))/256)
	}
	if *b > maxEntries {
		return usage.Errorf("the tree has over %d files and folders: leave some out with exclude: in magpie.yaml", maxEntries)
	}
	return nil
}
