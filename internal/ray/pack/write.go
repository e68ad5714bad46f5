package pack

import (
	"archive/zip"
	"bytes"
	"compress/flate"
	"context"
	"encoding/gob"
	"fmt"
	"hash"
	"io"

	"github.com/org/magpie-action/internal/tree"
)

// Zip returns a package that holds one file.
func Zip(name string, content io.Reader) ([]byte, error) {
	var buf bytes.Buffer
	archive := newArchive(&buf)
	w, err := archive.Create(name)
	if err != nil {
		return nil, err
	}
	if _, err := io.Copy(w, content); err != nil {
		return nil, err
	}
	err = archive.Close()
	return buf.Bytes(), err
}

func newArchive(w io.Writer) *zip.Writer {
	archive := zip.NewWriter(w)
	archive.RegisterCompressor(zip.Deflate, func(w io.Writer) (io.WriteCloser, error) {
		return flate.NewWriter(w, flate.BestSpeed)
	})
	return archive
}

// write makes a package of each group and hands it to put. It reads each file
// once, and holds one package in memory.
func write(ctx context.Context, src tree.Source, groups [][]*chunk, put func([]*chunk, []byte) error) error {
	var files []tree.File
	for _, group := range groups {
		for _, c := range group {
			if len(files) == 0 || files[len(files)-1] != c.Files[0] { // else a further piece
				files = append(files, c.Files...)
			}
		}
	}
	if len(files) == 0 {
		return nil
	}
	w := &writer{groups: groups, put: put, crc: newCRC(), scratch: make([]byte, 64<<10)}
	return src.Read(ctx, files, w.add)
}

type writer struct {
	groups [][]*chunk // the first is being written
	chunk  int        // in that group
	file   int        // in that chunk
	put    func([]*chunk, []byte) error

	buf     bytes.Buffer
	archive *zip.Writer // nil between packages
	data    io.Writer
	crc     hash.Hash32
	scratch []byte
}

// add writes the parts of a file that the chunks call for.
func (w *writer) add(f tree.File, content io.Reader) error {
	var at int64
	for len(w.groups) > 0 {
		c := w.groups[0][w.chunk]
		if c.Files[w.file] != f {
			break
		}
		if _, err := io.CopyN(io.Discard, content, c.Skip-at); err != nil {
			return fmt.Errorf("reading %s: %w", f.Path, err)
		}
		size := min(f.Size, c.Size)
		if err := w.copy(content, size); err != nil {
			return fmt.Errorf("reading %s: %w", f.Path, err)
		}
		at = c.Skip + size
		if err := w.advance(c); err != nil {
			return err
		}
	}
	return nil
}

func (w *writer) copy(content io.Reader, size int64) error {
	if w.archive == nil {
		w.buf.Reset()
		w.archive = newArchive(&w.buf)
		entry, err := w.archive.Create(dataFile)
		if err != nil {
			return err
		}
		w.data = io.MultiWriter(entry, w.crc)
	}
	n, err := io.CopyBuffer(w.data, io.LimitReader(content, size), w.scratch)
	if err == nil && n < size {
		return io.ErrUnexpectedEOF
	}
	return err
}

// advance steps to the next file, and ends the chunk and package that it completes.
func (w *writer) advance(c *chunk) error {
	if w.file++; w.file < len(c.Files) {
		return nil
	}
	c.CRC = w.crc.Sum32()
	w.crc.Reset()
	w.file = 0
	group := w.groups[0]
	if w.chunk++; w.chunk < len(group) {
		return nil
	}
	entry, err := w.archive.Create(indexFile)
	if err != nil {
		return err
	}
	if err := gob.NewEncoder(entry).Encode(index{Format: format, Chunks: group}); err != nil {
		return err
	}
	if err := w.archive.Close(); err != nil {
		return err
	}
	w.groups = w.groups[1:]
	w.chunk = 0
	w.archive = nil
	return w.put(group, w.buf.Bytes())
}
