package opens

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

// A Watch counts the opens in some folders, with inotify(7).
type Watch struct {
	fd      int
	file    *os.File       // fd, as Go's poller waits on it
	folders map[int]string // by watch descriptor
	descend bool
	counts  Counts
	blind   bool // some opens went unseen
	done    chan struct{}
}

// Folders watches the files that are directly in the folders.
func Folders(paths ...string) *Watch { return start(paths, false) }

// Trees watches all that is below the folders. Opens in a folder that is made
// meanwhile may be missed.
func Trees(paths ...string) *Watch { return start(paths, true) }

func start(paths []string, descend bool) *Watch {
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	if err != nil {
		return &Watch{}
	}
	w := &Watch{
		fd: fd, file: os.NewFile(uintptr(fd), "inotify"), descend: descend,
		folders: map[int]string{}, counts: Counts{}, done: make(chan struct{}),
	}
	for _, path := range paths {
		w.add(path)
	}
	go func() {
		defer close(w.done)
		w.read(w.file.Read)
	}()
	return w
}

func (w *Watch) add(folder string) {
	// The subfolders go first, or listing them would fill the queue with events.
	if w.descend {
		entries, _ := os.ReadDir(folder)
		for _, e := range entries {
			if e.IsDir() {
				w.add(filepath.Join(folder, e.Name()))
			}
		}
	}
	wd, err := unix.InotifyAddWatch(w.fd, folder, unix.IN_OPEN|unix.IN_CLOSE_NOWRITE|unix.IN_CREATE|unix.IN_ONLYDIR)
	if err == nil {
		w.folders[wd] = folder
	} else if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, unix.ENOTDIR) {
		w.blind = true
	}
}

// read takes in events until next fails.
func (w *Watch) read(next func([]byte) (int, error)) {
	buffer := make([]byte, 64<<10)
	for {
		n, err := next(buffer)
		if err != nil {
			return
		}
		for rest := buffer[:n]; len(rest) > 0; {
			// The fields of an inotify_event are wd, mask, cookie and the name's length.
			field := func(i int) uint32 { return binary.NativeEndian.Uint32(rest[4*i:]) }
			end := unix.SizeofInotifyEvent + field(3)
			name := bytes.TrimRight(rest[unix.SizeofInotifyEvent:end], "\x00")
			w.note(field(1), w.folders[int(int32(field(0)))]+"/"+string(name))
			rest = rest[end:]
		}
	}
}

func (w *Watch) note(mask uint32, path string) {
	switch {
	case mask&unix.IN_Q_OVERFLOW != 0:
		w.blind = true
	case mask&unix.IN_ISDIR != 0:
		if mask&unix.IN_CREATE != 0 && w.descend {
			w.add(path)
		}
	case mask&unix.IN_CLOSE_NOWRITE != 0:
		w.counts[path]++
	case mask&unix.IN_OPEN != 0 && !w.counts.Has(path):
		w.counts[path] = 0
	}
}

// Stop ends the watch, and returns what it saw.
func (w *Watch) Stop() Counts {
	if w.file == nil {
		return nil
	}
	w.stopReading()
	w.read(func(buffer []byte) (int, error) { return unix.Read(w.fd, buffer) })
	go w.file.Close() // the kernel takes milliseconds over it
	if w.blind {
		return nil
	}
	return w.counts
}

func (w *Watch) stopReading() {
	_ = w.file.SetReadDeadline(time.Now())
	<-w.done
}
