package devcode

import (
	"bytes"
	"cmp"
	"compress/zlib"
	"io"
	"slices"
)

const (
	maxBundleEntries = 4096
	maxBundleID      = 4096 // bytes
)

// A bundleEntry locates one target's code, from the start of its bundle.
type bundleEntry struct{ offset, size uint64 }

// bundleEntries reads the header of a clang offload bundle. It returns the
// devices' entries in the order of their code, and the header's size.
func (s *scan) bundleEntries(from io.Reader) (entries []bundleEntry, size uint64) {
	next := func(n uint64) []byte {
		size += n
		return s.header(s.inflate(from, n), 0, n)
	}
	h := next(uint64(len(bundleMagic)) + 8)
	count := le.Uint64(h[len(bundleMagic):])
	if !bytes.HasPrefix(h, []byte(bundleMagic)) {
		// The bundler compresses other things too, such as text and bitcode.
		s.file.Intermediate = true
		return nil, size
	}
	for i := uint64(0); i < count && s.err == nil; i++ {
		h := next(24)
		if count > maxBundleEntries || le.Uint64(h[16:]) > maxBundleID {
			s.fail("its offload bundle is damaged")
		} else if id := next(le.Uint64(h[16:])); !bytes.HasPrefix(id, []byte("host")) {
			entries = append(entries, bundleEntry{le.Uint64(h), le.Uint64(h[8:])})
		}
	}
	slices.SortFunc(entries, func(a, b bundleEntry) int { return cmp.Compare(a.offset, b.offset) })
	return entries, size
}

// bundle reads the bundle at the start of r, and returns its size.
func (s *scan) bundle(r region) uint64 {
	entries, size := s.bundleEntries(r)
	for _, e := range entries {
		s.image(s.part(r, e.offset, e.size))
		size = max(size, e.offset+e.size)
	}
	return size
}

// The values of LLVM's compression::Format.
const (
	methodZlib = 0
	methodZstd = 1
)

// compressedBundle reads what --offload-compress writes, holding one code object
// at a time. It returns its size, or that of the header if the header lacks it.
func (s *scan) compressedBundle(r region) uint64 {
	h := s.header(r, 0, 16)
	var start, end, size uint64
	switch version := le.Uint16(h[4:]); version {
	case 1:
		start, end, size = 20, uint64(r.Size()), 20
	case 2:
		start, end = 24, uint64(le.Uint32(h[8:]))
	case 3:
		start, end = 32, le.Uint64(h[8:])
	default:
		s.fail("its offload bundle is compressed in version %d, which is not known: build without --offload-compress", version)
	}
	from := s.decompressor(le.Uint16(h[6:]), s.part(r, start, end-start))
	if s.err != nil {
		return 0
	}
	entries, at := s.bundleEntries(from)
	for _, e := range entries {
		if e.offset < at || !s.spend(e.offset-at) {
			continue // it shares the code of the one before
		}
		if _, err := io.CopyN(io.Discard, from, int64(e.offset-at)); err != nil {
			s.fail("it is cut short or damaged: %w", err)
		}
		s.image(s.inflate(from, e.size))
		at = e.offset + e.size
	}
	return cmp.Or(size, end)
}

func (s *scan) decompressor(method uint16, r region) io.Reader {
	switch method {
	case methodZstd:
		return s.unzstd(r)
	case methodZlib:
		from, err := zlib.NewReader(r)
		if err != nil {
			s.fail("it is cut short or damaged: %w", err)
		}
		return from
	}
	s.fail("its offload bundle is compressed by method %d, which is not known: build without --offload-compress", method)
	return nil
}
