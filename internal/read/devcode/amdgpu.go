package devcode

import (
	"bytes"
	"debug/elf"
	"math"
	"strings"

	"github.com/vmihailenco/msgpack/v5"
	"github.com/vmihailenco/msgpack/v5/msgpcode"
)

// noteMetadata is NT_AMDGPU_METADATA, which code objects have from version 3.
const noteMetadata = 32

// amdMetrics maps the keys of a kernel's metadata to metrics.
var amdMetrics = map[string]string{
	".vgpr_count": VGPRs, ".agpr_count": AGPRs, ".sgpr_count": SGPRs,
	".vgpr_spill_count": VGPRSpills, ".sgpr_spill_count": SGPRSpills,
	".private_segment_fixed_size": Scratch, ".group_segment_fixed_size": Shared,
}

// metadata is what the notes of one code object say.
type metadata struct {
	arch    string
	kernels map[string]Usage // by symbol
}

// codeObject reads AMD's machine code. Only kernels have metadata, in which the
// functions that they call are counted, so those have a code size alone.
func (s *scan) codeObject(e *elfFile) {
	m := metadata{arch: "amdgpu", kernels: map[string]Usage{}}
	for _, sec := range e.sections {
		if sec.kind == elf.SHT_NOTE {
			s.notes(s.load(e.content(&sec)), &m)
		}
	}
	for _, f := range e.functions() {
		usage := m.kernels[f.name]
		if usage == nil {
			usage = Usage{}
		}
		usage[CodeSize] = int64(min(f.size, math.MaxUint32))
		if s.err != nil {
			return
		}
		s.add(m.arch, f.name, usage)
	}
}

func (s *scan) notes(data []byte, m *metadata) {
	align := func(n uint32) int { return (int(n) + 3) &^ 3 }
	for len(data) >= 12 && s.err == nil {
		start, size := 12+align(le.Uint32(data)), le.Uint32(data[4:])
		if start+int(size) > len(data) {
			s.fail("it is cut short or damaged")
			return
		}
		if le.Uint32(data[8:]) == noteMetadata && bytes.HasPrefix(data[12:], []byte("AMDGPU\x00")) {
			packed{s, msgpack.NewDecoder(bytes.NewReader(data[start : start+int(size)]))}.readMetadata(m)
		}
		data = data[min(start+align(size), len(data)):]
	}
}

// packed walks MessagePack, without the recursion by which a file could
// overflow the stack.
type packed struct {
	*scan
	d *msgpack.Decoder
}

func (p packed) readMetadata(m *metadata) {
	p.eachKey(func(key string) {
		switch key {
		case "amdhsa.target":
			if _, id, ok := strings.Cut(p.text(), "--"); ok {
				m.arch = strings.Clone(id[:min(len(id), 64)])
			}
		case "amdhsa.kernels":
			n, err := p.d.DecodeArrayLen()
			for p.check(err); n > 0 && p.err == nil && len(m.kernels) <= maxFunctions; n-- {
				symbol, usage := p.kernel()
				m.kernels[symbol] = usage
			}
		default:
			p.skip()
		}
	})
}

func (p packed) kernel() (symbol string, usage Usage) {
	// Hand-written kernels leave out the counts that are zero.
	usage = Usage{VGPRSpills: 0, SGPRSpills: 0}
	p.eachKey(func(key string) {
		if metric, ok := amdMetrics[key]; ok {
			value, err := p.d.DecodeUint32()
			p.check(err)
			usage[metric] = int64(value)
		} else if key == ".symbol" {
			symbol = strings.TrimSuffix(p.text(), ".kd")
		} else {
			p.skip()
		}
	})
	return symbol, usage
}

func (p packed) check(err error) {
	if err != nil {
		p.fail("its kernels' metadata is damaged: %w", err)
	}
}

func (p packed) text() string {
	text, err := p.d.DecodeString()
	p.check(err)
	return text
}

// eachKey reads a map. The function reads each key's value.
func (p packed) eachKey(value func(key string)) {
	n, err := p.d.DecodeMapLen()
	for p.check(err); n > 0 && p.err == nil; n-- {
		value(p.text())
	}
}

func (p packed) skip() {
	for open := 1; open > 0 && p.err == nil; open-- {
		code, err := p.d.PeekCode()
		n := 0
		switch {
		case err != nil:
		case msgpcode.IsFixedArray(code), code == msgpcode.Array16, code == msgpcode.Array32:
			n, err = p.d.DecodeArrayLen()
		case msgpcode.IsFixedMap(code), code == msgpcode.Map16, code == msgpcode.Map32:
			n, err = p.d.DecodeMapLen()
			n *= 2
		default:
			err = p.d.Skip()
		}
		p.check(err)
		open += n
	}
}
