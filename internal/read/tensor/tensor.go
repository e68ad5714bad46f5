// Package tensor reads the arrays that a kernel writes, and compares two of
// them in constant memory.
//
// [Read] lists the tensors of a NumPy, safetensors or raw file without reading
// their elements, and [Compare] then streams a pair. Finding the files, pairing
// their tensors and blaming a side are left to the caller. Files are untrusted.
package tensor

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
)

// The limits on one file.
const (
	maxFile    = 256 << 30
	maxHeader  = 16 << 20
	maxTensors = 10_000
	maxDims    = 32
)

// A Tensor is an array in a file, which must stay open while it is used.
type Tensor struct {
	Name  string // empty in a format that holds one array
	DType DType
	Shape Index

	file      io.ReaderAt
	offset    int64
	fortran   bool // the first index varies fastest
	bigEndian bool
}

// An Index is a position in a tensor, or its shape.
type Index []int64

func (x Index) String() string { return strings.ReplaceAll(fmt.Sprint([]int64(x)), " ", ", ") }

// Len returns the number of elements.
func (t *Tensor) Len() int64 {
	n := int64(1)
	for _, d := range t.Shape {
		n *= d
	}
	return n
}

// Like reports whether the two have one type and shape, as [Compare] needs.
func (t *Tensor) Like(u *Tensor) bool { return t.DType == u.DType && slices.Equal(t.Shape, u.Shape) }

// Read returns the tensors in a file of the given size. The name's extension
// gives the format. Any other file is a flat little-endian array of dtype,
// which may also be given for a NumPy file, to say what its bytes mean.
func Read(file io.ReaderAt, size int64, name string, dtype DType) ([]*Tensor, error) {
	switch {
	case size > maxFile:
		return nil, fmt.Errorf("it is larger than the limit of %d GiB", maxFile>>30)
	case strings.HasSuffix(name, ".safetensors"):
		return readSafetensors(file, size)
	case strings.HasSuffix(name, ".npy"):
		return readNPY(file, size, dtype)
	case dtype.size() == 0:
		return nil, errors.New("it is neither .npy nor .safetensors, so its entry in outputs needs a dtype")
	case size%dtype.size() != 0:
		return nil, fmt.Errorf("its %d bytes are not a whole number of %s values", size, dtype)
	}
	return []*Tensor{{DType: dtype, Shape: Index{size / dtype.size()}, file: file}}, nil
}

// SelfDescribing reports whether a file of that name states its own dtype.
func SelfDescribing(name string) bool {
	return strings.HasSuffix(name, ".npy") || strings.HasSuffix(name, ".safetensors")
}

// fills returns an error unless the elements take exactly so many bytes.
func (t *Tensor) fills(bytes int64) error {
	if len(t.Shape) > maxDims {
		return fmt.Errorf("it has more dimensions than the limit of %d", maxDims)
	}
	want := float64(t.DType.size()) // exact at any size that a file may have
	for _, d := range t.Shape {
		if d < 0 || d > maxFile {
			return fmt.Errorf("its shape, %v, is not valid", t.Shape)
		}
		want = min(want*float64(d), 1<<62)
	}
	if want != float64(bytes) {
		return fmt.Errorf("it holds %d bytes of data, but %s %v takes %.0f", bytes, t.DType, t.Shape, want)
	}
	return nil
}

// header returns n bytes from offset.
func header(file io.ReaderAt, offset int64, n uint64) ([]byte, error) {
	if n > maxHeader {
		return nil, fmt.Errorf("its header is not valid, or is larger than the limit of %d MiB", maxHeader>>20)
	}
	text := make([]byte, n)
	got, err := file.ReadAt(text, offset)
	switch {
	case got == len(text):
		return text, nil
	case errors.Is(err, io.EOF):
		return nil, errors.New("it ends within its header")
	}
	return nil, err
}

// read fills buf with the elements from position first on, in the file's order
// and little-endian.
func (t *Tensor) read(buf []byte, first int64) error {
	size := t.DType.size()
	if n, err := t.file.ReadAt(buf, t.offset+first*size); n < len(buf) {
		return err
	}
	if t.bigEndian {
		for element := range slices.Chunk(buf, int(size)) {
			slices.Reverse(element)
		}
	}
	return nil
}
