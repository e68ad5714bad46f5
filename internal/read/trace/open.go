package trace

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"

	"github.com/klauspost/compress/gzip"
)

// maxTraceBytes ends a small file that unpacks without end.
const maxTraceBytes = 256 << 30

// A source is the text of a trace. It is unpacked a few blocks ahead of its
// reader, on another core.
type source struct {
	full   chan []byte
	err    error // set before full is closed
	free   chan []byte
	block  []byte // the one being read
	unread []byte
	stop   context.CancelFunc
}

const (
	blockSize   = 256 << 10
	blocksAhead = 4
)

// open goes by a file's first bytes and not its name to tell if it is gzipped.
func open(ctx context.Context, path string) (*source, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	s := &source{full: make(chan []byte, blocksAhead), free: make(chan []byte, blocksAhead)}
	for range blocksAhead {
		s.free <- make([]byte, blockSize)
	}
	ctx, s.stop = context.WithCancel(ctx)
	go func() {
		defer close(s.full)
		defer f.Close()
		s.err = s.unpack(ctx, bufio.NewReaderSize(f, 64<<10))
	}()
	return s, nil
}

func (s *source) unpack(ctx context.Context, packed *bufio.Reader) (err error) {
	var r io.Reader = packed
	if magic, _ := packed.Peek(2); string(magic) == "\x1f\x8b" {
		if r, err = gzip.NewReader(packed); err != nil {
			return err
		}
	}
	for total := int64(0); err == nil; {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case block := <-s.free:
			// io.ReadFull would give a short last block the error of a cut stream.
			n := 0
			for m := 0; n < len(block) && err == nil; n += m {
				m, err = r.Read(block[n:])
			}
			s.full <- block[:n]
			if total += int64(n); total > maxTraceBytes {
				return fmt.Errorf("it unpacks to over %d GiB, which is the limit", maxTraceBytes>>30)
			}
		}
	}
	return err
}

func (s *source) Read(p []byte) (int, error) {
	for len(s.unread) == 0 {
		if s.block != nil {
			s.free <- s.block[:blockSize]
		}
		var more bool
		if s.block, more = <-s.full; !more {
			return 0, s.err
		}
		s.unread = s.block
	}
	n := copy(p, s.unread)
	s.unread = s.unread[n:]
	return n, nil
}

func (s *source) close() {
	s.stop()
	for range s.full {
	}
}
