// Package devcode reads what each GPU function uses out of built files:
// registers, spills, scratch, shared memory and code size. It needs no GPU and
// none of the vendors' tools.
//
// [ReadFile] finds the machine code in a program, library, object or archive,
// or in a bare cubin, fatbin, code object or offload bundle. [Compare] pairs
// the functions of two builds. The files are untrusted, so all that they can
// ask for is bounded.
package devcode

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/klauspost/compress/zstd"
)

// The metrics of a function. Those that its vendor or its toolkit does not
// record are absent.
const (
	Registers   = "registers" // NVIDIA's, for each thread
	VGPRs       = "vgprs"     // from gfx90a on, with the AGPRs counted in
	AGPRs       = "agprs"
	SGPRs       = "sgprs"
	SpillStores = "spill_stores" // bytes, as ptxas -v gives them
	SpillLoads  = "spill_loads"
	VGPRSpills  = "vgpr_spills"
	SGPRSpills  = "sgpr_spills"
	Scratch     = "scratch"       // bytes for each thread: NVIDIA's stack, AMD's private segment
	Shared      = "shared_memory" // static bytes for each block: AMD's LDS
	CodeSize    = "code_size"     // bytes
)

// Metrics lists the metrics, with those that cost most time first.
func Metrics() []string {
	return []string{SpillStores, VGPRSpills, Scratch, SpillLoads, SGPRSpills, Registers, VGPRs, AGPRs, SGPRs, Shared, CodeSize}
}

// Costly reports whether the metric counts values that left the registers for
// memory, which nearly always costs time. Scalar spills go to vector registers.
func Costly(metric string) bool {
	return metric == SpillStores || metric == VGPRSpills || metric == Scratch
}

// Unit returns "B" for a metric in bytes, and "" for a count.
func Unit(metric string) string {
	if slices.Contains([]string{SpillStores, SpillLoads, Scratch, Shared, CodeSize}, metric) {
		return "B"
	}
	return ""
}

// Usage maps metrics to their values.
type Usage map[string]int64

// A Function is one device function, compiled for one architecture.
type Function struct {
	Name      string // demangled, without its parameters
	Signature string // with them
	Arch      string // such as sm_90a or gfx90a:xnack+
	File      string // left for the caller to fill in
	Usage     Usage
}

// A File is the device code of one built file.
type File struct {
	// Functions is sorted. Where several units of the file hold one function,
	// it has the largest of each value.
	Functions []Function
	// Object marks an object file or an archive, whose code a linker has yet to take.
	Object bool
	// Intermediate means that it holds PTX or bitcode, which has no registers yet.
	Intermediate bool
}

// ErrFormat is the error for a file of a kind that cannot hold device code.
var ErrFormat = errors.New("it is not a built file")

// ErrIntermediate is for callers to give when they found only [File.Intermediate] code.
var ErrIntermediate = errors.New("there is PTX or bitcode, but no machine code: compile and link for a real architecture, such as sm_90 or gfx942")

// The limits on one file.
const (
	maxFunctions = 200_000
	maxNames     = 256 << 20 // bytes, over all functions
	maxSymbol    = 64 << 10
	maxPiece     = 512 << 20 // bytes of one table, or of one code object once it is decompressed
	// Reading and decompressing may take minWork bytes and workRatio for each
	// of the file's own, up to maxWork.
	minWork, workRatio, maxWork = 64 << 20, 1000, 64 << 30
)

// ReadFile returns the device code in the file at path.
func ReadFile(path string) (*File, error) {
	// Opening a named pipe would wait for ever.
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, ErrFormat
	}
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return read(io.NewSectionReader(f, 0, info.Size()))
}

// A region is a part of a file, or of what was decompressed from it.
type region = *io.SectionReader

// A scan is the reading of one file. After its first error it reads nothing
// more, and its methods return what is empty.
type scan struct {
	file  File
	found map[[2]string]*Function // by architecture and signature
	names map[string][2]string    // a symbol's name and signature
	// work and nameRoom are the bytes that may yet be read, and kept.
	work, nameRoom int64
	zstd           *zstd.Decoder
	err            error
}

func read(r region) (*File, error) {
	s := &scan{
		found: map[[2]string]*Function{}, names: map[string][2]string{},
		work: minWork + min(r.Size(), maxWork/workRatio)*workRatio, nameRoom: maxNames,
	}
	if !s.any(r) {
		return nil, cmp.Or(s.err, ErrFormat)
	}
	if s.err != nil {
		return nil, s.err
	}
	for _, f := range slices.SortedFunc(maps.Values(s.found), compareFunctions) {
		s.file.Functions = append(s.file.Functions, *f)
	}
	return &s.file, nil
}

func compareFunctions(a, b *Function) int {
	return cmp.Or(cmp.Compare(a.Arch, b.Arch), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Signature, b.Signature))
}

func (s *scan) fail(format string, args ...any) {
	if s.err == nil {
		s.err = fmt.Errorf(format, args...)
	}
}

// spend counts bytes of work, and reports whether the scan may go on.
func (s *scan) spend(n uint64) bool {
	if n > uint64(s.work) {
		s.fail("its device code expands to over %d times the file's size, or over %d GiB", workRatio, maxWork>>30)
	} else {
		s.work -= int64(n)
	}
	return s.err == nil
}

// part returns size bytes of r, from offset.
func (s *scan) part(r region, offset, size uint64) region {
	if total := uint64(r.Size()); offset > total || size > total-offset {
		s.fail("it is cut short or damaged")
		offset, size = 0, 0
	}
	return io.NewSectionReader(r, int64(offset), int64(size))
}

// load returns all of r, or nil.
func (s *scan) load(r region) []byte {
	if !s.fits(uint64(r.Size())) {
		return nil
	}
	data := make([]byte, r.Size())
	if _, err := r.ReadAt(data, 0); err != nil && len(data) > 0 {
		s.fail("reading it: %w", err)
		return nil
	}
	return data
}

// fits is spend for bytes that are to be held in memory.
func (s *scan) fits(size uint64) bool {
	if size > maxPiece {
		s.fail("one part of its device code is larger than the limit of %d MiB", maxPiece>>20)
	}
	return s.spend(size)
}

// header returns exactly size bytes of r, which are zero after an error.
func (s *scan) header(r region, offset, size uint64) []byte {
	if data := s.load(s.part(r, offset, size)); s.err == nil {
		return data
	}
	return make([]byte, size)
}

// add records a function.
func (s *scan) add(arch, symbol string, usage Usage) {
	names, known := s.names[symbol]
	if !known {
		symbol = strings.Clone(symbol) // or it would hold on to its whole table
		names[0], names[1] = demangled(symbol)
		s.names[symbol] = names
		s.nameRoom -= int64(len(symbol) + len(names[0]) + len(names[1]))
	}
	key := [2]string{arch, names[1]}
	if f := s.found[key]; f != nil {
		for metric, value := range usage {
			f.Usage[metric] = max(f.Usage[metric], value)
		}
	} else {
		s.found[key] = &Function{Name: names[0], Signature: names[1], Arch: arch, Usage: usage}
	}
	if max(len(s.found), len(s.names)) > maxFunctions || s.nameRoom < 0 {
		s.fail("it has more than the limit of %d device functions, or of %d MiB in their names", maxFunctions, maxNames>>20)
	}
}
