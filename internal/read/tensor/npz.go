package tensor

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
)

const (
	// maxInflated bounds the compressed arrays of one file together, since a
	// small file can inflate to a thousand times its size.
	maxInflated = 4 << 30
	// maxInMemory bounds a compressed array that cannot be read from start to end.
	maxInMemory = 64 << 20
)

// readNPZ returns the arrays that numpy.savez or savez_compressed wrote. dtype
// says what the untyped ones hold.
func readNPZ(file io.ReaderAt, size int64, dtype DType) ([]*Tensor, error) {
	archive, err := zip.NewReader(file, size)
	if err != nil {
		return nil, fmt.Errorf("it is not a whole .npz file: %w", err)
	}
	if err := checkMembers(archive.File, size); err != nil {
		return nil, err
	}
	var tensors []*Tensor
	seen := map[string]bool{}
	for _, member := range archive.File {
		name := strings.TrimSuffix(member.Name, ".npy")
		if seen[name] {
			return nil, fmt.Errorf("it holds two arrays named %.100q", name)
		}
		seen[name] = true
		t, err := readMember(file, member, dtype)
		if err != nil {
			return nil, fmt.Errorf("array %.100q: %w", name, err)
		}
		t.Name = name
		tensors = append(tensors, t)
	}
	return tensors, nil
}

// checkMembers refuses a file that would take far longer to read than its size suggests.
func checkMembers(members []*zip.File, size int64) error {
	if len(members) > maxTensors {
		return errTooManyTensors
	}
	var stored, inflated float64 // which cannot overflow
	for _, member := range members {
		stored += float64(member.CompressedSize64)
		if member.Method != zip.Store {
			inflated += float64(member.UncompressedSize64)
		}
	}
	switch {
	case stored > float64(size):
		return errors.New("its arrays overlap, or are not within the file")
	case inflated > maxInflated:
		return fmt.Errorf("its compressed arrays are larger than the limit of %d GiB: use numpy.savez", maxInflated>>30)
	}
	return nil
}

func readMember(file io.ReaderAt, member *zip.File, dtype DType) (*Tensor, error) {
	data, size, err := memberData(file, member)
	if err != nil {
		return nil, err
	}
	if f, compressed := data.(*inflater); compressed {
		defer f.release()
	}
	h, err := readNPYHeader(data)
	if err != nil {
		return nil, err
	}
	if !strings.HasPrefix(h.code, "V") {
		dtype = ""
	}
	if npyTypes[h.code] == "" || h.code == "V1" && dtype == "" {
		return opaque(h.code, data, h.end, size-h.end), nil
	}
	return h.tensor(data, size, dtype)
}

// memberData returns a member's content, which it has found to be whole.
func memberData(file io.ReaderAt, member *zip.File) (io.ReaderAt, int64, error) {
	if member.Method == zip.Store {
		offset, err := member.DataOffset()
		if err != nil {
			return nil, 0, err
		}
		size := int64(member.CompressedSize64)
		data := io.NewSectionReader(file, offset, size)
		if n, _ := data.ReadAt(make([]byte, 1), size-1); n == 0 {
			return nil, 0, errors.New("it is empty, or is not within the file")
		}
		return data, size, nil
	}
	content, err := member.Open()
	if err != nil {
		return nil, 0, err
	}
	defer content.Close()
	size, err := io.Copy(io.Discard, content) // which checks the checksum
	if err != nil {
		return nil, 0, fmt.Errorf("it is damaged: %w", err)
	}
	return &inflater{member: member}, size, nil
}

// An inflater reads a compressed member in constant memory. It is quick when
// the reads go forwards, and starts over for one that goes back.
type inflater struct {
	member *zip.File
	stream io.Reader // nil until the first read, and after release
	at     int64     // the offset that stream has reached
}

func (f *inflater) ReadAt(p []byte, offset int64) (int, error) {
	if f.stream == nil || offset < f.at {
		stream, err := f.member.Open()
		if err != nil {
			return 0, err
		}
		f.stream = stream
		f.at = 0
	}
	skipped, err := io.CopyN(io.Discard, f.stream, offset-f.at)
	if f.at += skipped; err != nil {
		return 0, err
	}
	n, err := io.ReadFull(f.stream, p)
	if f.at += int64(n); f.at == int64(f.member.UncompressedSize64) {
		f.release()
	}
	if errors.Is(err, io.ErrUnexpectedEOF) {
		err = io.EOF
	}
	return n, err
}

// release lets go of the decompressor, of which a file could otherwise hold thousands.
func (f *inflater) release() { f.stream = nil }

// seekable returns t, or a copy in memory if t is compressed.
func (t *Tensor) seekable() (*Tensor, error) {
	f, compressed := t.file.(*inflater)
	if !compressed {
		return t, nil
	}
	if f.member.UncompressedSize64 > maxInMemory {
		return nil, fmt.Errorf("array %.100q is in C order on one side and Fortran order on the other, "+
			"and is compressed and larger than the limit of %d MiB: use numpy.savez", t.Name, maxInMemory>>20)
	}
	data := make([]byte, f.member.UncompressedSize64)
	_, err := f.ReadAt(data, 0)
	inMemory := *t
	inMemory.file = bytes.NewReader(data)
	return &inMemory, err
}
