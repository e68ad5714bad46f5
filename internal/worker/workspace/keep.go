package workspace

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/gofrs/flock"
)

// This file gives users back the files that a run in their own folder overwrites
// or removes. The copies and their list outlast a worker that is killed.

// keptDir is the folder of the cache that has a folder of copies for each run.
const keptDir = "kept"

// A keptFile is one of the user's, as it was before a run. Its copy is named by
// its place in the list.
type keptFile struct {
	Path     string
	Stamp    stamp
	Mode     fs.FileMode
	Modified time.Time
	Target   string // of a symbolic link, which needs no copy
}

// Keep copies the user's own files that match an absolute pattern. restore puts
// back those that have since changed or gone. A side's own files need no keeping.
func (d *Dir) Keep(pattern string) (restore func() error, err error) {
	nothing := func() error { return nil }
	if !d.place.open {
		return nothing, nil
	}
	top, rest := d.splitPattern(pattern)
	names, err := doublestar.Glob(os.DirFS(top), rest, doublestar.WithFilesOnly(), doublestar.WithNoFollow())
	if len(names) == 0 {
		return nothing, err
	}
	dir, lock, err := newKeptDir()
	if err != nil {
		return nil, err
	}
	var files []keptFile
	for _, name := range names {
		f, err := keepFile(filepath.Join(top, name), filepath.Join(dir, strconv.Itoa(len(files))))
		if err != nil {
			return nil, fmt.Errorf("keeping a copy of a file that the run may overwrite: %w", errors.Join(err, os.RemoveAll(dir), lock.Close()))
		}
		files = append(files, f)
	}
	restore = func() error { return errors.Join(restoreKept(dir, false), lock.Close()) }
	if err := save(filepath.Join(dir, listingFile), files); err != nil {
		return nil, errors.Join(err, restore())
	}
	return restore, nil
}

// newKeptDir returns a new folder for copies, locked against [RestoreKept].
func newKeptDir() (dir string, lock *flock.Flock, err error) {
	cache, _, err := Folders(os.Getenv)
	if err == nil {
		err = os.MkdirAll(filepath.Join(cache, keptDir), 0o700)
	}
	if err == nil {
		dir, err = os.MkdirTemp(filepath.Join(cache, keptDir), "")
	}
	if err != nil {
		return "", nil, err
	}
	lock = flock.New(filepath.Join(dir, lockFile))
	return dir, lock, lock.Lock()
}

func keepFile(path, to string) (keptFile, error) {
	info, err := os.Lstat(path)
	if err != nil {
		return keptFile{}, err
	}
	f := keptFile{Path: path, Mode: info.Mode(), Modified: info.ModTime()}
	if f.Stamp, err = stampOf(path); err != nil {
		return f, err
	}
	if f.Mode&fs.ModeSymlink != 0 {
		f.Target, err = os.Readlink(path)
	} else if f.Mode.IsRegular() {
		err = copyContent(path, to)
	}
	return f, err
}

func copyContent(from, to string) error {
	in, err := os.Open(from)
	if err != nil {
		return err
	}
	defer in.Close()
	return create(to, 0o600, in)
}

func restoreKept(dir string, late bool) error {
	for i, f := range load[[]keptFile](filepath.Join(dir, listingFile)) {
		if err := f.restore(filepath.Join(dir, strconv.Itoa(i)), late); err != nil {
			return fmt.Errorf("putting back %s, of which %s has the copy number %d: %w", f.Path, dir, i, err)
		}
	}
	return os.RemoveAll(dir)
}

func (f keptFile) restore(from string, late bool) error {
	if now, err := stampOf(f.Path); err == nil && now == f.Stamp || f.Target == "" && !f.Mode.IsRegular() {
		return nil
	}
	makeWay := os.Remove
	if late {
		makeWay = func(path string) error { return os.Rename(path, path+displacedSuffix) }
	}
	if err := makeWay(f.Path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(f.Path), 0o777); err != nil {
		return err
	}
	if f.Target != "" {
		return os.Symlink(f.Target, f.Path)
	}
	return errors.Join(copyContent(from, f.Path), os.Chmod(f.Path, f.Mode), os.Chtimes(f.Path, time.Time{}, f.Modified))
}

// displacedSuffix is added to the name of a file that stands where a kept one
// goes back, if the user may have written it since.
const displacedSuffix = ".after-magpie"

// RestoreKept puts back the files that workers which were killed had kept. late
// means that time may have passed since.
func RestoreKept(late bool) (err error) {
	cache, _, _ := Folders(os.Getenv) // with no cache, nothing was kept
	lists, _ := fs.Glob(os.DirFS(filepath.Join(cache, keptDir)), "*/"+listingFile)
	for _, list := range lists {
		dir := filepath.Join(cache, keptDir, filepath.Dir(list))
		lock := flock.New(filepath.Join(dir, lockFile))
		if free, _ := lock.TryLock(); free {
			err = errors.Join(err, restoreKept(dir, late))
		}
		_ = lock.Close()
	}
	return err
}
