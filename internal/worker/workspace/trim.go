package workspace

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/gofrs/flock"
)

const (
	guardFile   = "guard"
	trashPrefix = "trash-"
)

var folderName = regexp.MustCompile(`^(` + trashPrefix + `)?(base|head|solo)-[0-9a-f]{16}$`)

// names lists the folders that the store made, which it knows by their names and
// their lock files. The user may keep others beside them.
func (s *Store) names() []string {
	entries, _ := os.ReadDir(s.dir)
	var names []string
	for _, e := range entries {
		if !e.IsDir() || !folderName.MatchString(e.Name()) {
			continue
		}
		if _, err := os.Lstat(filepath.Join(s.dir, e.Name(), lockFile)); err == nil {
			names = append(names, e.Name())
		}
	}
	return names
}

// Trim removes the folders that were used longest ago, until the store fits its
// limit and its disk has room for another run like the latest. Folders in use stay.
func (s *Store) Trim() {
	names := s.names()
	records := make(map[string]record, len(names))
	for _, name := range names {
		records[name] = readRecord(filepath.Join(s.dir, name))
	}
	slices.SortFunc(names, func(a, b string) int { return records[b].Used.Compare(records[a].Used) })
	var total int64
	for _, name := range names {
		size := records[name].Size
		// A folder with no size is what a killed run left.
		fits := size > 0 && total+size <= s.limit && !strings.HasPrefix(name, trashPrefix)
		if fits || !s.evict(name) {
			total += size
		}
	}
	const sides = 2
	var latest int64
	for _, name := range names[:min(sides, len(names))] {
		latest += records[name].Size
	}
	for i := len(names) - 1; i >= sides && lacksRoom(s.dir, latest); i-- {
		s.evict(names[i])
	}
}

// Empty reports whether the store holds no folder.
func (s *Store) Empty() bool { return len(s.names()) == 0 }

// Clear removes every folder that is not in use.
func (s *Store) Clear() {
	for _, name := range s.names() {
		s.evict(name)
	}
}

// evict reports whether it removed the folder. The next run tries again if not.
func (s *Store) evict(name string) bool {
	if strings.HasPrefix(name, trashPrefix) {
		return removeTrash(filepath.Join(s.dir, name)) == nil
	}
	guard := flock.New(filepath.Join(s.dir, guardFile))
	if guard.Lock() != nil {
		return false
	}
	lock := flock.New(filepath.Join(s.dir, name, lockFile))
	defer lock.Close()
	trash := filepath.Join(s.dir, trashPrefix+name)
	free, _ := lock.TryLock()
	moved := free && os.Rename(filepath.Join(s.dir, name), trash) == nil
	_ = guard.Close()
	return moved && removeTrash(trash) == nil
}

// removeTrash removes the lock file last, so that what a kill leaves is still
// known to be the store's.
func removeTrash(path string) error {
	entries, _ := os.ReadDir(path)
	for _, e := range entries {
		if e.Name() == lockFile {
			continue
		}
		if err := removeAll(filepath.Join(path, e.Name())); err != nil {
			return err
		}
	}
	return removeAll(path)
}
