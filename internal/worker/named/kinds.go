package named

import (
	"path"
	"slices"
)

var (
	headers = []string{".h", ".hh", ".hpp", ".hxx", ".cuh", ".inc", ".inl", ".ipp", ".tcc"}
	// cFamily holds the sources that name other files by the preprocessor alone.
	cFamily = []string{".c", ".cc", ".cpp", ".cxx", ".cu", ".hip", ".S", ".s"}
	sources = slices.Concat(cFamily, []string{".f", ".f90", ".F", ".F90", ".rs", ".go", ".ispc", ".asm"})
	linked  = []string{".o", ".obj", ".a"}
)

// IsHeader reports whether the file is one that sources include.
func IsHeader(name string) bool { return slices.Contains(headers, path.Ext(name)) }

// IsSource reports whether the file is a source or a header of a compiled language.
func IsSource(name string) bool { return IsHeader(name) || slices.Contains(sources, path.Ext(name)) }

// IsCode reports whether a compiler or a linker copies the file's code into what it makes.
func IsCode(name string) bool { return IsSource(name) || slices.Contains(linked, path.Ext(name)) }
