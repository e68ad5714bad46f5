package devcode

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"io"
	"slices"
	"strconv"
	"strings"
)

var le = binary.LittleEndian

// What each kind of file starts with.
const (
	elfMagic        = "\x7fELF\x02\x01" // 64 bits, little-endian
	archiveMagic    = "!<arch>\n"
	fatbinMagic     = "\x50\xed\x55\xba"
	bundleMagic     = "__CLANG_OFFLOAD_BUNDLE__"
	compressedMagic = "CCOB"
)

func startsWith(r region, magic string) bool {
	start := make([]byte, len(magic))
	n, _ := r.ReadAt(start, 0)
	return string(start[:n]) == magic
}

// any reads a file of any known kind, and reports whether it is of one.
func (s *scan) any(r region) bool {
	switch {
	case startsWith(r, archiveMagic):
		s.archive(r)
	case startsWith(r, elfMagic):
		s.elf(r)
	case slices.ContainsFunc([]string{fatbinMagic, bundleMagic, compressedMagic}, func(magic string) bool { return startsWith(r, magic) }):
		s.containers(r)
	default:
		return false
	}
	return true
}

func (s *scan) archive(r region) {
	const headerSize = 60
	for at := uint64(len(archiveMagic)); at < uint64(r.Size()) && s.err == nil; {
		size, err := strconv.ParseUint(strings.TrimSpace(string(s.header(r, at, headerSize)[48:58])), 10, 64)
		if err != nil {
			s.fail("a member of the archive is damaged")
		}
		if member := s.part(r, at+headerSize, size); startsWith(member, elfMagic) {
			s.elf(member)
		}
		at += headerSize + size + size%2
	}
	s.file.Object = true
}

// elf reads device code itself, or the host's file that embeds it.
func (s *scan) elf(r region) {
	e := s.openELF(r)
	if s.device(e) {
		return
	}
	s.file.Object = e.kind == elf.ET_REL
	// With nvcc -rdc a program also keeps its units as they were before linking.
	linked := e.section(".nv_fatbin") != nil
	for _, sec := range e.sections {
		switch {
		case sec.kind == elf.SHT_NOBITS: // as in a file of debug symbols
		case sec.name == ".hip_fatbin", sec.name == ".nv_fatbin", sec.name == "__nv_relfatbin" && !linked:
			s.containers(e.content(&sec))
		case strings.HasPrefix(sec.name, bundleMagic), sec.name == ".llvm.offloading":
			s.file.Intermediate = true
		}
	}
}

// image reads one entry of a fatbin or a bundle.
func (s *scan) image(r region) {
	if startsWith(r, elfMagic) {
		s.device(s.openELF(r))
	} else if r.Size() > 0 {
		s.file.Intermediate = true
	}
}

// device reads e if it is a GPU's own code, and reports whether it is.
func (s *scan) device(e *elfFile) bool {
	switch e.machine {
	case elf.EM_CUDA:
		s.cubin(e)
	case elf.EM_AMDGPU:
		s.codeObject(e)
	default:
		return false
	}
	return true
}

// containers reads the fatbins and bundles that a linker has laid end to end,
// one for each unit, with padding between them.
func (s *scan) containers(r region) {
	size := uint64(r.Size())
	for at := uint64(0); at < size && s.err == nil; {
		switch rest := s.part(r, at, size-at); {
		case startsWith(rest, fatbinMagic):
			at += s.fatbin(rest)
		case startsWith(rest, bundleMagic):
			at += s.bundle(rest)
		case startsWith(rest, compressedMagic):
			at += s.compressedBundle(rest)
		default:
			at += s.gap(rest)
		}
	}
}

// gap returns how many bytes at the start of r surely start no container.
func (s *scan) gap(r region) uint64 {
	const window = 4096
	data := s.load(s.part(r, 0, uint64(min(r.Size(), int64(window+len(bundleMagic))))))
	gap := window
	for _, magic := range []string{fatbinMagic, bundleMagic, compressedMagic} {
		if i := bytes.Index(data, []byte(magic)); i > 0 {
			gap = min(gap, i)
		}
	}
	return uint64(gap)
}

// inflate returns the next size bytes that a decompressor gives. It takes
// memory as they arrive, since a header may claim any size.
func (s *scan) inflate(from io.Reader, size uint64) region {
	var data []byte
	for ok := s.fits(size); ok && uint64(len(data)) < size; {
		have := len(data)
		more := min(int(size)-have, max(3*have, 1<<20))
		data = slices.Grow(data, more)[:have+more]
		if _, err := io.ReadFull(from, data[have:]); err != nil {
			s.fail("it is cut short or damaged: %w", err)
			return inMemory(nil)
		}
	}
	return inMemory(data)
}

func inMemory(data []byte) region {
	return io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data)))
}
