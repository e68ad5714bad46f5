package tensor

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"sync"
)

// npyKeys picks the three values out of a header, which is a Python dict.
var npyKeys = sync.OnceValue(func() [3]*regexp.Regexp {
	return [3]*regexp.Regexp{
		regexp.MustCompile(`['"]descr['"]\s*:\s*['"]([<>|=]?)([^'"]{1,20})['"]`),
		regexp.MustCompile(`['"]fortran_order['"]\s*:\s*(True|False)`),
		regexp.MustCompile(`['"]shape['"]\s*:\s*\(([\d,\sL]{0,1000})\)`),
	}
})

// npyTypes maps NumPy's codes to dtypes. NumPy has no bf16 or fp8, and saves
// those of ml_dtypes as plain bytes, except for e5m2.
var npyTypes = map[string]DType{
	"f8": "fp64", "f4": "fp32", "f2": "fp16", "V2": "bf16", "f1": "fp8_e5m2", "c16": "fp64", "c8": "fp32",
	"i8": "int64", "i4": "int32", "i2": "int16", "i1": "int8",
	"u8": "uint64", "u4": "uint32", "u2": "uint16", "u1": "uint8", "V1": "uint8", "b1": "bool",
}

// An npyHeader is what a NumPy file says of its array.
type npyHeader struct {
	code               string // such as f4; "record" for a dtype with fields
	shape              Index
	fortran, bigEndian bool
	end                int64 // the offset of the data
}

func readNPY(file io.ReaderAt, size int64, dtype DType) ([]*Tensor, error) {
	h, err := readNPYHeader(file)
	if err != nil {
		return nil, err
	}
	t, err := h.tensor(file, size, dtype)
	if err != nil {
		return nil, err
	}
	return []*Tensor{t}, nil
}

// tensor returns the array, as dtype if that is not empty.
func (h *npyHeader) tensor(file io.ReaderAt, size int64, dtype DType) (*Tensor, error) {
	stored := npyTypes[h.code]
	t := &Tensor{DType: cmp.Or(dtype, stored), Shape: h.shape, file: file, offset: h.end, bigEndian: h.bigEndian}
	switch {
	case h.code == recordCode:
		return nil, errors.New("its header does not describe a plain array of numbers")
	case stored == "":
		return nil, fmt.Errorf("its dtype, %q, is not one that can be compared", h.code)
	case h.code == "V1" && dtype == "":
		return nil, errors.New("it holds untyped bytes, so its entry in outputs needs a dtype, such as fp8_e4m3fn")
	case t.DType.bits() < 8:
		return nil, fmt.Errorf("a NumPy file does not say how %s is packed: save it as .safetensors, or give the dtype uint8", dtype)
	case t.DType.bits() != stored.bits():
		return nil, fmt.Errorf("it holds %s, which cannot be read as %s", stored, dtype)
	}
	isComplex := h.code[0] == 'c'
	if isComplex {
		t.Shape = append(t.Shape, 2)
	}
	switch {
	case h.fortran && isComplex:
		t.order = fortranPairs
	case h.fortran:
		t.order = fortranOrder
	}
	return t, t.fills(size - h.end)
}

// recordCode stands for a dtype that is a list of fields.
const recordCode = "record"

func readNPYHeader(file io.ReaderAt) (*npyHeader, error) {
	lead, err := header(file, 0, 12)
	if err != nil {
		return nil, err
	}
	start, length := int64(12), binary.LittleEndian.Uint32(lead[8:])
	switch version := lead[6]; {
	case string(lead[:6]) != "\x93NUMPY":
		return nil, errors.New("it does not start as a NumPy file does")
	case version == 1:
		start, length = 10, length&0xffff
	case version != 2 && version != 3:
		return nil, fmt.Errorf("it is in version %d of NumPy's format, which is not known", version)
	}
	data, err := header(file, start, uint64(length))
	if err != nil {
		return nil, err
	}
	text, keys := string(data), npyKeys()
	fortran, shape := keys[1].FindStringSubmatch(text), keys[2].FindStringSubmatch(text)
	if fortran == nil || shape == nil {
		return nil, errors.New("its header does not describe an array")
	}
	h := &npyHeader{code: recordCode, shape: Index{}, fortran: fortran[1] == "True", end: start + int64(length)}
	if descr := keys[0].FindStringSubmatch(text); descr != nil {
		h.bigEndian = descr[1] == ">"
		h.code = descr[2]
	}
	for _, word := range strings.FieldsFunc(shape[1], func(r rune) bool { return r < '0' || r > '9' }) {
		d, _ := strconv.ParseInt(word, 10, 64) // too large a number saturates, and is refused later
		h.shape = append(h.shape, d)
	}
	return h, nil
}
