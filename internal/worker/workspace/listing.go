package workspace

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/org/magpie-action/internal/tree"
)

// A listing maps paths, from a side's folder, to their state at some moment.
type listing map[string]entry

type entry struct {
	Stamp stamp
	// Blob and Mode are set for a source file that is as it was checked out.
	Blob string
	Mode tree.Mode
}

// A stamp changes whenever a file does. It holds the inode's change time
// because a program can put the modification time back.
type stamp struct {
	Dir     bool
	Program bool // a regular file that can be executed
	Size    int64
	Changed int64
	Inode   uint64
}

func stampOf(path string) (stamp, error) {
	var st unix.Stat_t
	if err := unix.Lstat(path, &st); err != nil {
		return stamp{}, &fs.PathError{Op: "lstat", Path: path, Err: err}
	}
	program := st.Mode&unix.S_IFMT == unix.S_IFREG && st.Mode&0o111 != 0
	return stamp{Program: program, Size: st.Size, Changed: st.Ctim.Nano(), Inode: st.Ino}, nil
}

// list walks the given folders of a side. What vanishes or cannot be read is
// left out, as other builds may be at work.
func (d *Dir) list(folders ...string) listing {
	l := listing{}
	for _, folder := range folders {
		_ = filepath.WalkDir(d.Abs(folder), func(path string, e fs.DirEntry, err error) error {
			if err != nil {
				return nil
			}
			name := strings.TrimPrefix(path, d.Path+string(os.PathSeparator))
			if e.IsDir() {
				l[name] = entry{Stamp: stamp{Dir: true}}
			} else if s, err := stampOf(path); err == nil {
				l[name] = entry{Stamp: s}
			}
			return nil
		})
	}
	return l
}

// intact reports whether everything in l is unchanged in now.
func (l listing) intact(now listing) bool {
	for name, e := range l {
		if got, ok := now[name]; !ok || got.Stamp != e.Stamp {
			return false
		}
	}
	return true
}

// newFiles returns, in order, the files of l that before lacks or has otherwise.
func (l listing) newFiles(before listing) []string {
	var names []string
	for name, e := range l {
		if !e.Stamp.Dir && before[name].Stamp != e.Stamp {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// prune removes what is in now but not in keep.
func (d *Dir) prune(now, keep listing) error {
	for _, name := range slices.Sorted(maps.Keys(now)) {
		if _, ok := keep[name]; !ok {
			if err := removeAll(filepath.Join(d.Path, name)); err != nil {
				return err
			}
		}
	}
	return nil
}

// removeAll also removes read-only folders, such as Go's module cache leaves.
func removeAll(path string) error {
	err := os.RemoveAll(path)
	if !errors.Is(err, fs.ErrPermission) {
		return err
	}
	_ = os.Chmod(filepath.Dir(path), 0o700)
	_ = filepath.WalkDir(path, func(path string, e fs.DirEntry, err error) error {
		if err == nil && e.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	return os.RemoveAll(path)
}
