package workspace

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/org/magpie-action/internal/tree"
)

// maxLinkTarget is Linux's limit on the target of a symbolic link.
const maxLinkTarget = 4096

// checkout leaves the side with its source files and nothing else. Files that
// are already right are not touched, so that a build folder in the side's
// cache sees only what changed.
func (d *Dir) checkout(ctx context.Context, source tree.Source) error {
	now := d.list(sealed...)
	folders, err := d.folders()
	if err != nil {
		return err
	}
	keep := listing{}
	for folder := range folders {
		if now[folder].Stamp.Dir {
			keep[folder] = now[folder]
		}
	}
	var missing []tree.File
	for _, f := range d.sources {
		name := filepath.Join(srcDir, f.Path)
		if was := d.listing[name]; was.Blob == f.Blob && was.Mode == f.Mode && was.Stamp == now[name].Stamp {
			keep[name] = was
		} else {
			missing = append(missing, f)
		}
	}
	d.listing = keep
	if err := d.prune(now, keep); err != nil {
		return err
	}
	for folder := range folders {
		if err := os.MkdirAll(filepath.Join(d.Path, folder), 0o755); err != nil {
			return err
		}
		keep[folder] = entry{Stamp: stamp{Dir: true}}
	}
	return d.writeAll(ctx, source, missing)
}

func (d *Dir) writeAll(ctx context.Context, source tree.Source, files []tree.File) error {
	return source.Read(ctx, files, func(f tree.File, content io.Reader) error {
		if err := ctx.Err(); err != nil {
			return err
		}
		start := make([]byte, 4)
		n, _ := io.ReadFull(content, start) // a failure shows again in reading the rest
		compiled := f.Mode != tree.Symlink && slices.Contains(compiledMagic, string(start[:n]))
		return d.write(f, io.MultiReader(bytes.NewReader(start[:n]), content), compiled)
	})
}

// touchSources dates the sources as if they had just been written. A cache outside
// the folder that goes by paths and times, as uv's does, then knows none of them.
func (d *Dir) touchSources() error {
	for _, f := range d.sources {
		if f.Mode == tree.Symlink {
			continue
		}
		name := filepath.Join(srcDir, f.Path)
		info, err := os.Lstat(d.Abs(name))
		if err == nil && !info.ModTime().Equal(longAgo) {
			err = unix.Utimes(d.Abs(name), nil)
		}
		e := d.listing[name]
		if err == nil {
			e.Stamp, err = stampOf(d.Abs(name))
		}
		if err != nil {
			return err
		}
		d.listing[name] = e
	}
	return nil
}

// compiledMagic holds the first bytes of ELF, ar and Mach-O files. A tree has
// such files when a build's output is not ignored. They are dated longAgo, or
// make would take them for up to date and measure old code.
var (
	compiledMagic = []string{"\x7fELF", "!<ar", "\xcf\xfa\xed\xfe"}
	longAgo       = time.Unix(1e9, 0)
)

// IsCompiled reports whether path is a regular file of compiled code.
func IsCompiled(path string) bool {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return false
	}
	f, err := os.Open(path)
	if err != nil {
		return false
	}
	defer f.Close()
	start := make([]byte, 4)
	_, _ = io.ReadFull(f, start)
	return slices.Contains(compiledMagic, string(start))
}

// folders returns the folders that the side needs. They are all made before
// any file is, and files are only ever created new, so that nothing is written
// through a symbolic link of the tree.
func (d *Dir) folders() (map[string]bool, error) {
	folders := map[string]bool{srcDir: true, homeDir: true, tmpDir: true}
	for _, f := range d.sources {
		if !filepath.IsLocal(f.Path) {
			return nil, fmt.Errorf("the tree holds the path %q, which leaves it", f.Path)
		}
		for dir := filepath.Dir(filepath.Join(srcDir, f.Path)); dir != "." && !folders[dir]; dir = filepath.Dir(dir) {
			folders[dir] = true
		}
	}
	return folders, nil
}

func (d *Dir) write(f tree.File, content io.Reader, compiled bool) error {
	name := filepath.Join(srcDir, f.Path)
	path := filepath.Join(d.Path, name)
	if err := create(path, f.Mode, content); err != nil {
		return err
	}
	if compiled {
		if err := os.Chtimes(path, longAgo, longAgo); err != nil {
			return err
		}
	}
	s, err := stampOf(path)
	d.listing[name] = entry{Stamp: s, Blob: f.Blob, Mode: f.Mode}
	return err
}

func create(path string, mode tree.Mode, content io.Reader) error {
	if mode == tree.Symlink {
		target, err := io.ReadAll(io.LimitReader(content, maxLinkTarget))
		if err != nil {
			return err
		}
		return os.Symlink(string(target), path)
	}
	out, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, os.FileMode(mode).Perm())
	if err != nil {
		return err
	}
	_, err = io.Copy(out, content)
	return errors.Join(err, out.Close())
}
