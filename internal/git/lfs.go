package git

import (
	"cmp"
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/org/magpie-action/internal/tree"
	"github.com/org/magpie-action/internal/usage"
)

const (
	// maxPointer is the size that Git LFS keeps a pointer under.
	maxPointer     = 1024
	pointerVersion = "version https://git-lfs.github.com/spec/v1\n"
)

// A pointer is what git holds in place of a file that is in Git LFS.
type pointer struct {
	oid  string // the content's SHA-256
	size int64
}

// An lfsFile is the content that a pointer stands for.
type lfsFile struct {
	path string
	blob string // the id that git would give it
}

func parsePointer(text string) (p pointer, ok bool) {
	rest, ok := strings.CutPrefix(strings.ReplaceAll(text, "\r\n", "\n"), pointerVersion)
	p.size = -1
	for line := range strings.Lines(rest) {
		switch key, value, _ := strings.Cut(strings.TrimSpace(line), " "); key {
		case "oid":
			p.oid = strings.TrimPrefix(value, "sha256:")
		case "size":
			if size, err := strconv.ParseInt(value, 10, 64); err == nil {
				p.size = size
			}
		}
	}
	return p, ok && len(p.oid) == 64 && isID(p.oid) && p.size >= 0
}

// replacePointers makes each LFS file of m describe its real content.
func (r *Repo) replacePointers(ctx context.Context, m *module, c *checkout) error {
	pointers, err := r.findPointers(ctx, m, c)
	if err != nil || len(pointers) == 0 {
		return err
	}
	stores := []string{filepath.Join(r.dirs.common, "lfs")}
	if dir, err := r.git.line(ctx, "config", "--path", "lfs.storage"); err == nil {
		stores = append(stores, absolute(r.dirs.common, dir))
	}
	for _, dir := range r.objects.added() {
		stores = append(stores, filepath.Join(dir, "lfs"))
	}
	missing := r.fillIn(ctx, m, pointers, stores)
	if len(missing) == 0 {
		return nil
	}
	store, err := r.downloadLFS(ctx, m, pointers)
	if store != "" {
		missing = r.fillIn(ctx, m, pointers, []string{store})
	}
	if len(missing) == 0 || ctx.Err() != nil {
		return ctx.Err()
	}
	name := strconv.Quote(missing[0])
	if len(missing) > 1 {
		name += fmt.Sprintf(" (and %d more)", len(missing)-1)
	}
	return fmt.Errorf("the content of Git LFS file %s is not on this machine: run git lfs fetch, %s (%w)",
		name, orExclude, cmp.Or(err, usage.Errorf("the server did not send it")))
}

// findPointers returns the pointers among the files of m, by path.
func (r *Repo) findPointers(ctx context.Context, m *module, c *checkout) (map[string]pointer, error) {
	marked := slices.DeleteFunc(slices.Clone(m.files), func(f tree.File) bool {
		return c.of[f.Path].filter != "lfs" || f.Size >= maxPointer || f.Size <= int64(len(pointerVersion))
	})
	if len(marked) == 0 {
		return nil, nil
	}
	pointers := map[string]pointer{}
	return pointers, r.Read(ctx, marked, func(f tree.File, content io.Reader) error {
		text, err := io.ReadAll(content)
		if p, ok := parsePointer(string(text)); ok {
			pointers[f.Path] = p
		}
		return err
	})
}

// fillIn replaces, and takes out of pointers, those whose content is in one of
// the stores. It returns the paths of the rest.
func (r *Repo) fillIn(ctx context.Context, m *module, pointers map[string]pointer, stores []string) (missing []string) {
	for i := range m.files {
		f := &m.files[i]
		p, ok := pointers[f.Path]
		if !ok {
			continue
		}
		if found, ok := r.findLFS(ctx, p, stores, len(f.Blob)); ok {
			f.Blob, f.Size = found.blob, p.size
			delete(pointers, f.Path)
		} else {
			missing = append(missing, f.Path)
		}
	}
	return missing
}

// findLFS passes over a copy that does not match its hash.
func (r *Repo) findLFS(ctx context.Context, p pointer, stores []string, idLen int) (lfsFile, bool) {
	r.mu.Lock()
	found, ok := r.lfs[p]
	r.mu.Unlock()
	for _, store := range stores {
		if ok || ctx.Err() != nil {
			break
		}
		oid, blob := sha256.New(), sha1.New()
		if idLen == 2*sha256.Size {
			blob = sha256.New()
		}
		fmt.Fprintf(blob, "blob %d\x00", p.size)
		found.path = filepath.Join(store, "objects", p.oid[:2], p.oid[2:4], p.oid)
		err := withFile(found.path, func(content io.Reader) error {
			_, err := io.CopyN(io.MultiWriter(oid, blob), content, p.size)
			return err
		})
		found.blob = hex.EncodeToString(blob.Sum(nil))
		if info, statErr := os.Stat(found.path); err == nil && statErr == nil {
			ok = info.Size() == p.size && hex.EncodeToString(oid.Sum(nil)) == p.oid
		}
	}
	if ok {
		r.mu.Lock()
		r.lfs[p] = found
		r.mu.Unlock()
	}
	return found, ok
}

// lfsPaths says where the content of each LFS file is, by its blob.
func (r *Repo) lfsPaths() map[string]string {
	r.mu.Lock()
	defer r.mu.Unlock()
	paths := map[string]string{}
	for _, f := range r.lfs {
		paths[f.blob] = f.path
	}
	return paths
}

func withFile(path string, use func(io.Reader) error) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	return use(f)
}
