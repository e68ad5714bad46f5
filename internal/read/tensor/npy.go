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

func readNPY(file io.ReaderAt, size int64, dtype DType) ([]*Tensor, error) {
	text, end, err := npyHeader(file)
	if err != nil {
		return nil, err
	}
	keys := npyKeys()
	descr, order, shape := keys[0].FindStringSubmatch(text), keys[1].FindStringSubmatch(text), keys[2].FindStringSubmatch(text)
	if descr == nil || order == nil || shape == nil {
		return nil, errors.New("its header does not describe a plain array of numbers")
	}
	code := descr[2]
	stored := npyTypes[code]
	t := &Tensor{DType: cmp.Or(dtype, stored), Shape: Index{}, file: file, offset: end, fortran: order[1] == "True", bigEndian: descr[1] == ">"}
	switch {
	case stored == "":
		return nil, fmt.Errorf("its dtype, %q, is not one that can be compared", code)
	case code == "V1" && dtype == "":
		return nil, errors.New("it holds untyped bytes, so its entry in outputs needs a dtype, such as fp8_e4m3fn")
	case t.DType.size() != stored.size():
		return nil, fmt.Errorf("it holds %s, which cannot be read as %s", stored, dtype)
	}
	for _, word := range strings.FieldsFunc(shape[1], func(r rune) bool { return r < '0' || r > '9' }) {
		d, _ := strconv.ParseInt(word, 10, 64) // too large a number saturates, and is refused below
		t.Shape = append(t.Shape, d)
	}
	// A complex number's two parts make the axis that varies fastest.
	if code[0] == 'c' && t.fortran {
		return nil, errors.New("it holds complex numbers in Fortran order: save them in C order")
	} else if code[0] == 'c' {
		t.Shape = append(t.Shape, 2)
	}
	return []*Tensor{t}, t.fills(size - end)
}

// npyHeader returns the header's text, and the offset of the data.
func npyHeader(file io.ReaderAt) (text string, end int64, err error) {
	lead, err := header(file, 0, 12)
	if err != nil {
		return "", 0, err
	}
	start, length := int64(12), binary.LittleEndian.Uint32(lead[8:])
	switch version := lead[6]; {
	case string(lead[:6]) != "\x93NUMPY":
		return "", 0, errors.New("it does not start as a NumPy file does")
	case version == 1:
		start, length = 10, length&0xffff
	case version != 2 && version != 3:
		return "", 0, fmt.Errorf("it is in version %d of NumPy's format, which is not known", version)
	}
	data, err := header(file, start, uint64(length))
	return string(data), start + int64(length), err
}
