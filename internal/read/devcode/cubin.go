package devcode

import (
	"fmt"
	"iter"
	"math"
	"strings"
)

// The attributes of a cubin's .nv.info sections, as cuobjdump -elf names them.
const (
	attrFrameSize    = 0x11
	attrMinStackSize = 0x12 // with the frames of what the function calls
	attrRegCount     = 0x2f
	attrAPIVersion   = 0x37
	attrAnnotations  = 0x55

	// attrAccelerated, in .nv.compat, marks code for a target such as sm_90a.
	attrAccelerated = 0x09
)

// annotatesSince is the first toolkit, as attrAPIVersion gives it, that marks
// which instructions are spills.
const annotatesSince = 128

// attributes yields each record of such a section, as its attribute and value.
func attributes(data []byte) iter.Seq2[byte, []byte] {
	const sized = 4 // the other formats keep their value in place of a size
	return func(yield func(byte, []byte) bool) {
		for len(data) >= 4 {
			attr, value, end := data[1], data[2:4], 4
			if data[0] == sized {
				end = min(4+int(le.Uint16(value)), len(data))
				value = data[4:end]
			}
			if data = data[end:]; !yield(attr, value) {
				return
			}
		}
	}
}

func (s *scan) cubin(e *elfFile) {
	byName := make(map[string]*section, len(e.sections))
	for i := range e.sections {
		byName[e.sections[i].name] = &e.sections[i]
	}
	// A function that is not inlined, and yet is not compiled apart, lives in
	// its caller's section and is counted there.
	var functions []symbol
	values := map[uint32]map[byte]uint32{}
	for _, f := range e.functions() {
		if byName[".text."+f.name] != nil {
			functions, values[f.index] = append(functions, f), map[byte]uint32{}
		}
	}
	for attr, value := range attributes(s.load(e.content(byName[".nv.info"]))) {
		if len(value) == 8 && values[le.Uint32(value)] != nil && (attr == attrRegCount || attr == attrFrameSize || attr == attrMinStackSize) {
			values[le.Uint32(value)][attr] = le.Uint32(value[4:])
		}
	}
	arch := e.cudaArch()
	for _, f := range functions {
		v, text := values[f.index], e.content(byName[".text."+f.name])
		usage := Usage{Registers: int64(v[attrRegCount]), Scratch: int64(v[attrFrameSize]), Shared: 0, CodeSize: text.Size()}
		// Recursion leaves the whole stack's size unknown.
		if stack := v[attrMinStackSize]; stack != math.MaxUint32 {
			usage[Scratch] = max(usage[Scratch], int64(stack))
		}
		if shared := byName[".nv.shared."+f.name]; shared != nil {
			usage[Shared] = int64(min(shared.size, math.MaxUint32))
		}
		s.countSpills(usage, s.load(e.content(byName[".nv.info."+f.name])), text)
		if s.err != nil {
			return
		}
		s.add(arch, f.name, usage)
	}
}

func (e *elfFile) cudaArch() string {
	const oldAccelerated = 0x800
	sm, accelerated := e.flags&0xff, e.flags&oldAccelerated != 0
	if e.abiVersion >= 8 {
		const accelerated8 = 0x8
		sm, accelerated = e.flags>>8&0xff, e.flags&accelerated8 != 0
	}
	for attr, value := range attributes(e.load(e.content(e.section(".nv.compat")))) {
		accelerated = accelerated || attr == attrAccelerated && strings.Trim(string(value), "\x00") != ""
	}
	if accelerated {
		return fmt.Sprintf("sm_%da", sm)
	}
	return fmt.Sprintf("sm_%d", sm)
}

// countSpills adds up the bytes that the instructions marked as spills move.
func (s *scan) countSpills(usage Usage, info []byte, text region) {
	const spillRefill = 1 // the kind of annotation
	var code []byte
	for attr, value := range attributes(info) {
		if attr == attrAPIVersion && len(value) == 4 && le.Uint32(value) >= annotatesSince {
			usage[SpillStores] += 0
			usage[SpillLoads] += 0
		}
		for ; attr == attrAnnotations && len(value) >= 8 && le.Uint32(value) == spillRefill; value = value[8:] {
			if code == nil {
				code = s.load(text)
			}
			if metric, size := localAccess(code[min(int(le.Uint32(value[4:])), len(code)):]); size > 0 {
				usage[metric] += size
			}
		}
	}
}

// localAccess decodes an STL or LDL of sm_70 and later. For anything else the size is zero.
func localAccess(code []byte) (metric string, size int64) {
	const (
		instructionSize = 16
		opcodeMask      = 0x1ff
		stl, ldl        = 0x187, 0x183
	)
	if len(code) < instructionSize {
		return "", 0
	}
	// Bits 73 to 75 give the type: U8, S8, U16, S16, or 32, 64 or 128 bits.
	size = [8]int64{1, 1, 2, 2, 4, 8, 16, 16}[code[9]>>1&7]
	switch le.Uint16(code) & opcodeMask {
	case stl:
		return SpillStores, size
	case ldl:
		return SpillLoads, size
	}
	return "", 0
}
