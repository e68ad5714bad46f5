package proc

import (
	"bytes"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// TailSize is the most that a [Result.Tail] holds.
const TailSize = 16 << 10

const (
	chunkSize = 64 << 10
	// maxPipeSize is the most that Linux lets an ordinary user's pipe hold.
	maxPipeSize = 1 << 20
	// largeOutput is the size from which copies of the output are worth collecting at once.
	largeOutput = 16 << 20
)

var chunks = sync.Pool{New: func() any { return new([chunkSize]byte) }}

// collect waits up to timeout milliseconds for output or the exit, reads once
// from each stream that is ready, and reports whether there may be more.
func (c *child) collect(timeout int) (more bool, err error) {
	if _, err := unix.Poll(c.fds[:], timeout); errors.Is(err, unix.EINTR) {
		return true, nil
	} else if err != nil {
		return false, fmt.Errorf("waiting for output: %w", err)
	}
	chunk := chunks.Get().(*[chunkSize]byte)
	defer chunks.Put(chunk)
	for i := range c.streams {
		if c.fds[i].Fd < 0 || c.fds[i].Revents == 0 {
			continue
		}
		n, err := unix.Read(int(c.fds[i].Fd), chunk[:])
		switch {
		case errors.Is(err, unix.EINTR):
			more = true
		case err != nil:
			return false, fmt.Errorf("reading output: %w", err)
		case n == 0:
			c.closeFD(i)
		default:
			c.record(&c.streams[i], chunk[:n])
			more = true
		}
	}
	return more, nil
}

// drain reads what the pipes held at the exit, and no more than that, in case
// a background process is still filling them.
func (c *child) drain() error {
	for range 2 * maxPipeSize / chunkSize {
		if c.fds[0].Fd < 0 && c.fds[1].Fd < 0 {
			break
		}
		if more, err := c.collect(0); !more {
			return err
		}
	}
	return nil
}

func (c *child) record(stream *blocks, data []byte) {
	if c.log != nil {
		_, _ = c.log.Write(data)
	}
	r := &c.result
	r.Tail = append(r.Tail, data[max(0, len(data)-TailSize):]...)
	if extra := len(r.Tail) - TailSize; extra > 0 {
		r.Tail = r.Tail[:copy(r.Tail, r.Tail[extra:])]
	}
	switch {
	case c.keep == 0 || r.Overflow:
	case c.kept+len(data) > c.keep:
		r.Overflow = true
		c.streams = [2]blocks{}
		c.kill()
	default:
		c.kept += len(data)
		stream.add(data)
	}
}

// largeGarbage means that a large output has been handed on since the last collection.
// Left to itself, the collector lets garbage grow as large as all that was live.
var largeGarbage atomic.Bool

// freeEarlierOutput is called before a process starts, so that its time is not counted.
func freeEarlierOutput() {
	if largeGarbage.Swap(false) {
		debug.FreeOSMemory()
	}
}

// joinOutput moves what was kept into the result.
func (c *child) joinOutput() {
	c.result.Stdout = slices.Concat(c.streams[0]...)
	c.result.Stderr = slices.Concat(c.streams[1]...)
	c.streams = [2]blocks{}
	if c.kept > largeOutput {
		debug.FreeOSMemory()
		largeGarbage.Store(true)
	}
}

// blocks holds a stream in pieces, because growing one slice would leave several
// times its size in garbage, and copy it while the process is being timed.
type blocks [][]byte

func (b *blocks) add(data []byte) {
	if last := len(*b) - 1; last >= 0 && len((*b)[last]) < TailSize {
		(*b)[last] = append((*b)[last], data...)
	} else {
		*b = append(*b, bytes.Clone(data))
	}
}
