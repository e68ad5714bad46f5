package devcode

import (
	"sync"

	"golang.org/x/sys/unix"
)

// maxCached bounds the functions that a [Cache] holds.
const maxCached = 1_000_000

// A Cache reads each file once for as long as it is unchanged. Its zero value is ready.
type Cache struct {
	mu    sync.Mutex
	files map[stamp]*File
	size  int
}

// A stamp has the inode's change time, since a copy may keep the modification time.
type stamp struct {
	path          string
	inode         uint64
	size, changed int64
}

// ReadFile is [ReadFile]. Its callers share the result, and must not change it.
func (c *Cache) ReadFile(path string) (*File, error) {
	var st unix.Stat_t
	if unix.Stat(path, &st) != nil {
		return ReadFile(path) // for its error
	}
	key := stamp{path, st.Ino, st.Size, st.Ctim.Nano()}
	c.mu.Lock()
	defer c.mu.Unlock()
	if file := c.files[key]; file != nil {
		return file, nil
	}
	file, err := ReadFile(path)
	if err != nil {
		return nil, err
	}
	if c.files == nil || c.size > maxCached {
		c.files, c.size = map[stamp]*File{}, 0
	}
	c.files[key], c.size = file, c.size+1+len(file.Functions)
	return file, nil
}
