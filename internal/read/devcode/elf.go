package devcode

import (
	"debug/elf"
	"slices"
	"strings"
)

// An elfFile is the little of ELF that is needed here. Package debug/elf is not
// meant for hostile files, and puts no bound on what their tables may take.
type elfFile struct {
	*scan
	r          region
	kind       elf.Type
	machine    elf.Machine
	abiVersion byte
	flags      uint32
	sections   []section
}

type section struct {
	name         string
	kind         elf.SectionType
	offset, size uint64
	nameAt, link uint32
}

// A symbol is a function that the file defines.
type symbol struct {
	index uint32
	name  string
	size  uint64
}

const (
	sectionSize = 64
	symbolSize  = 24
	maxSections = 2_000_000
)

func (s *scan) openELF(r region) *elfFile {
	h := s.header(r, 0, 64)
	e := &elfFile{
		scan: s, r: r, abiVersion: h[elf.EI_ABIVERSION],
		kind: elf.Type(le.Uint16(h[16:])), machine: elf.Machine(le.Uint16(h[18:])), flags: le.Uint32(h[48:]),
	}
	at, count, namesIndex := le.Uint64(h[40:]), uint64(le.Uint16(h[60:])), uint32(le.Uint16(h[62:]))
	if at == 0 {
		return e
	}
	// Numbers too large for the header are kept in the first section.
	first := parseSection(s.header(r, at, sectionSize))
	if count == 0 {
		count = first.size
	}
	if namesIndex == uint32(elf.SHN_XINDEX) {
		namesIndex = first.link
	}
	if count > maxSections {
		s.fail("it has more than the limit of %d sections", maxSections)
	}
	for entry := range slices.Chunk(s.load(s.part(r, at, count*sectionSize)), sectionSize) {
		e.sections = append(e.sections, parseSection(entry))
	}
	names := e.stringTable(namesIndex)
	for i := range e.sections {
		e.sections[i].name = names.at(e.sections[i].nameAt)
	}
	return e
}

func parseSection(b []byte) section {
	return section{
		nameAt: le.Uint32(b), kind: elf.SectionType(le.Uint32(b[4:])),
		offset: le.Uint64(b[24:]), size: le.Uint64(b[32:]), link: le.Uint32(b[40:]),
	}
}

func (e *elfFile) section(name string) *section {
	if i := slices.IndexFunc(e.sections, func(s section) bool { return s.name == name }); i >= 0 {
		return &e.sections[i]
	}
	return nil
}

// content is empty for a nil section.
func (e *elfFile) content(s *section) region {
	if s == nil {
		return inMemory(nil)
	}
	return e.part(e.r, s.offset, s.size)
}

// A stringTable hands out names that share its memory.
type stringTable struct {
	*scan
	text string
}

func (e *elfFile) stringTable(index uint32) stringTable {
	var data []byte
	if int(index) < len(e.sections) {
		data = e.load(e.content(&e.sections[index]))
	}
	return stringTable{e.scan, string(data)}
}

func (t stringTable) at(offset uint32) string {
	if int(offset) >= len(t.text) || t.err != nil {
		return ""
	}
	start, end := int(offset), min(int(offset)+maxSymbol, len(t.text))
	if n := strings.IndexByte(t.text[start:end], 0); n >= 0 {
		end = start + n
	}
	t.spend(uint64(end - start))
	return t.text[start:end]
}

// functions reads the full table of symbols, or in a stripped file the dynamic one.
func (e *elfFile) functions() []symbol {
	table := e.section(".symtab")
	if table == nil {
		table = e.section(".dynsym")
	}
	if table == nil {
		return nil
	}
	data, names := e.load(e.content(table)), e.stringTable(table.link)
	var list []symbol
	for i := 0; (i+1)*symbolSize <= len(data) && len(list) <= 2*maxFunctions; i++ {
		b := data[i*symbolSize:]
		if elf.ST_TYPE(b[4]) == elf.STT_FUNC && le.Uint16(b[6:]) != uint16(elf.SHN_UNDEF) {
			list = append(list, symbol{uint32(i), names.at(le.Uint32(b)), le.Uint64(b[16:])})
		}
	}
	return list
}
