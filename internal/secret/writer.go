package secret

import (
	"bytes"
	"io"
	"slices"
)

// Writer returns a writer that masks what it passes on to out, however the text is
// divided among writes. It holds back the end of an unfinished line until Close,
// which leaves out open.
func (s *Set) Writer(out io.Writer) io.WriteCloser { return &writer{set: s, out: out} }

type writer struct {
	set *Set
	out io.Writer
	// held is the text that is too near the end to be judged, and the first covered
	// bytes of it belong to a secret whose mask has been written.
	held    []byte
	covered int
	// masking means that the last thing written was a mask.
	masking bool
	masked  []byte // reused between writes
}

func (w *writer) Write(p []byte) (int, error) {
	if w.set.empty() {
		return w.out.Write(p)
	}
	for chunk := range slices.Chunk(p, 64<<10) {
		w.held = append(w.held, chunk...)
		// No piece spans two lines.
		if err := w.flush(max(bytes.LastIndexByte(w.held, '\n')+1, len(w.held)-longestPiece)); err != nil {
			return 0, err
		}
	}
	return len(p), nil
}

func (w *writer) Close() error { return w.flush(len(w.held)) }

// flush writes the first n bytes that are held.
func (w *writer) flush(n int) error {
	if n == 0 {
		return nil
	}
	w.masked = w.masked[:0]
	for i, b := range w.held[:n] {
		w.covered = max(w.covered, w.set.match(w.held[i:]))
		switch {
		case w.covered == 0:
			w.masked = append(w.masked, b)
		case !w.masking:
			w.masked = append(w.masked, Mask...)
		}
		w.masking = w.covered > 0
		w.covered = max(0, w.covered-1)
	}
	w.held = w.held[:copy(w.held, w.held[n:])]
	_, err := w.out.Write(w.masked)
	return err
}
