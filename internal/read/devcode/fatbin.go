package devcode

import (
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

// NVIDIA does not publish the layout of a fatbin. This one holds for what the
// toolkits from 12.4 to 13.2 write.
const (
	fatbinHeaderSize = 16
	entryHeaderSize  = 64

	entryCubin = 2 // the other kinds are PTX and intermediate code

	entryLZ4  = 0x2000
	entryZstd = 0x8000

	maxLZ4Ratio = 255
)

// fatbin reads the fatbin at the start of r, and returns its size.
func (s *scan) fatbin(r region) uint64 {
	h := s.header(r, 0, fatbinHeaderSize)
	start := max(uint64(le.Uint16(h[6:])), fatbinHeaderSize)
	entries := s.part(r, start, le.Uint64(h[8:]))
	for at := uint64(0); at < uint64(entries.Size()) && s.err == nil; {
		h := s.header(entries, at, entryHeaderSize)
		at += max(uint64(le.Uint32(h[4:])), entryHeaderSize)
		payload := s.part(entries, at, le.Uint64(h[8:]))
		at += uint64(payload.Size())

		packed, flags, size := uint64(le.Uint32(h[16:])), le.Uint64(h[40:]), le.Uint64(h[56:])
		switch {
		case le.Uint16(h) != entryCubin:
			s.file.Intermediate = true
		case flags&entryLZ4 != 0:
			s.image(s.unLZ4(s.part(payload, 0, packed), size))
		case flags&entryZstd != 0:
			s.image(s.inflate(s.unzstd(s.part(payload, 0, packed)), size))
		case !startsWith(payload, elfMagic):
			s.fail("its fatbin is packed in a way that is not known: build with nvcc --no-compress")
		default:
			s.image(payload)
		}
	}
	return start + uint64(entries.Size())
}

func (s *scan) unLZ4(r region, size uint64) region {
	packed := s.load(r)
	if size <= maxLZ4Ratio*uint64(len(packed)) && s.fits(size) {
		data := make([]byte, size)
		if n, err := lz4.UncompressBlock(packed, data); err == nil && n == len(data) {
			return inMemory(data)
		}
	}
	s.fail("it is cut short or damaged")
	return inMemory(nil)
}

// unzstd returns a reader that lasts until the next call.
func (s *scan) unzstd(r region) *zstd.Decoder {
	if s.zstd == nil {
		// Without concurrency it starts no goroutine, and needs no closing.
		s.zstd, _ = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxPiece), zstd.WithDecoderMaxMemory(maxWork))
	}
	if err := s.zstd.Reset(r); err != nil {
		s.fail("it is cut short or damaged: %w", err)
	}
	return s.zstd
}
