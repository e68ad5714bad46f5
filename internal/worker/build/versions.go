package build

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
)

// A version is one content of a built file.
type version struct{ path, hash string }

// A view says which version of each built file, by path, a variant must find.
type view map[string]version

// A versionStore keeps copies of the files that variants build in one folder, so
// that each variant's own can be put back ahead of its runs.
type versionStore struct {
	dir    string
	copies map[version]string // the path of each one's copy in dir
	latest view
	// contested is the set of paths of which there are several versions.
	contested map[string]bool
	// logs is the set of paths that were only added to, and so are no build's product.
	logs map[string]bool
}

func newVersionStore(parent string) (*versionStore, error) {
	dir, err := os.MkdirTemp(parent, "built")
	return &versionStore{dir: dir, copies: map[version]string{}, latest: view{}, contested: map[string]bool{}, logs: map[string]bool{}}, err
}

// keep copies the file at path as it now is, and adds that version to v. Unless
// mayBeLog is set, a second version makes the path contested.
func (s *versionStore) keep(v view, path, hash string, mayBeLog bool) error {
	info, err := os.Lstat(path)
	if err != nil {
		return nil // a later step of the build removed it
	}
	now := version{path, hash}
	save := func(to string) error { return copyFile(path, to) }
	if target, err := os.Readlink(path); err == nil {
		now.hash = "link to " + target
		save = func(to string) error { return os.Symlink(target, to) }
	} else if !info.Mode().IsRegular() {
		return nil
	}
	if s.copies[now] == "" {
		to := filepath.Join(s.dir, strconv.Itoa(len(s.copies)))
		if err := save(to); err != nil {
			return fmt.Errorf("keeping a variant's built file: %w", err)
		}
		s.copies[now] = to
	}
	if last, ok := s.latest[path]; ok && last != now {
		if mayBeLog && !s.contested[path] && grew(s.copies[last], s.copies[now]) {
			s.logs[path] = true
		} else {
			s.contested[path] = true
		}
	}
	s.latest[path] = now
	v[path] = now
	return nil
}

// restore puts the view's version of every contested file in place. It does so
// even if that is there already, to treat both sides of a pair alike.
func (s *versionStore) restore(v view) error {
	for path := range s.contested {
		want, ok := v[path]
		if !ok {
			continue
		}
		err := os.Remove(path)
		if errors.Is(err, os.ErrNotExist) {
			err = os.MkdirAll(filepath.Dir(path), 0o777)
		}
		if err == nil && os.Link(s.copies[want], path) != nil {
			err = copyFile(s.copies[want], path)
		}
		if err != nil {
			return fmt.Errorf("putting back a variant's built file: %w", err)
		}
	}
	return nil
}

func copyFile(from, to string) error {
	// A process forked meanwhile would hold the program open for writing.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	in, err := os.Open(from)
	if err != nil {
		return err
	}
	defer in.Close()
	info, err := in.Stat()
	if err != nil {
		return err
	}
	out, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, info.Mode().Perm())
	if err != nil {
		return err
	}
	_, err = io.Copy(out, in)
	return errors.Join(err, out.Close())
}

// grew reports whether a file was only added to, as a log is. That may be the
// log of this very run, which must stay where it is.
func grew(before, after string) bool {
	const most = 16 << 20
	if info, err := os.Lstat(after); err != nil || !info.Mode().IsRegular() || info.Size() > most {
		return false
	}
	if info, err := os.Lstat(before); err != nil || !info.Mode().IsRegular() || info.Size() > most {
		return false
	}
	old, errOld := os.ReadFile(before)
	now, errNow := os.ReadFile(after)
	return errOld == nil && errNow == nil && bytes.HasPrefix(now, old)
}
