package tensor

import (
	"cmp"
	"encoding/binary"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// A DType is the type of a tensor's elements, by the name that reports use.
type DType string

// A format holds all that is known of a dtype.
type format struct {
	name    DType
	size    int64    // of an element in memory, in bytes
	packed  int64    // the bits of an element in a file, if they are fewer than eight
	aliases []string // safetensors' name comes first
	signed  bool     // of an integer
	// rel is the default relative tolerance, and is zero for an integer.
	rel float64
	// floor is the least default absolute tolerance. It allows for flushing
	// subnormals to zero or, in the narrow types that need them, for rounding one.
	floor float64
	// table holds every value of a float of one or two bytes.
	table func() []float64
}

// The default tolerances let sums be taken in another order. Those of fp8, fp6
// and fp4 are one step of the type. A step of fp8_e8m0, the scale of an MX block,
// would double the whole block, so none is allowed.
var formats = []format{
	{name: "fp64", size: 8, aliases: []string{"f64", "float64", "double"}, rel: 1e-7, floor: 0x1p-1022},
	{name: "fp32", size: 4, aliases: []string{"f32", "float32", "float"}, rel: 1e-4, floor: 0x1p-126},
	{name: "fp16", size: 2, aliases: []string{"f16", "float16", "half"}, rel: 1e-2, floor: 0x1p-23, table: tabulate(5, 10, ieee)},
	{name: "bf16", size: 2, aliases: []string{"bf16", "bfloat16"}, rel: 3e-2, floor: 0x1p-126, table: tabulate(8, 7, ieee)},
	{name: "fp8_e4m3fn", size: 1, aliases: []string{"f8_e4m3", "float8_e4m3fn", "fp8_e4m3"}, rel: 0.125, floor: 0x1p-9, table: tabulate(4, 3, finite)},
	{name: "fp8_e5m2", size: 1, aliases: []string{"f8_e5m2", "float8_e5m2"}, rel: 0.25, floor: 0x1p-16, table: tabulate(5, 2, ieee)},
	{name: "fp8_e4m3fnuz", size: 1, aliases: []string{"f8_e4m3fnuz", "float8_e4m3fnuz"}, rel: 0.125, floor: 0x1p-10, table: tabulate(4, 3, unsignedZero)},
	{name: "fp8_e5m2fnuz", size: 1, aliases: []string{"f8_e5m2fnuz", "float8_e5m2fnuz"}, rel: 0.25, floor: 0x1p-17, table: tabulate(5, 2, unsignedZero)},
	{name: "fp6_e2m3", size: 1, packed: 6, aliases: []string{"f6_e2m3", "float6_e2m3fn"}, rel: 0.125, floor: 0x1p-3, table: tabulate(2, 3, allNumbers)},
	{name: "fp6_e3m2", size: 1, packed: 6, aliases: []string{"f6_e3m2", "float6_e3m2fn"}, rel: 0.25, floor: 0x1p-4, table: tabulate(3, 2, allNumbers)},
	{name: "fp4_e2m1", size: 1, packed: 4, aliases: []string{"f4", "fp4", "float4_e2m1fn", "float4_e2m1fn_x2"}, rel: 1.0 / 3, floor: 0x1p-1, table: tabulate(2, 1, allNumbers)},
	{name: "fp8_e8m0", size: 1, aliases: []string{"f8_e8m0", "float8_e8m0fnu"}, rel: 1e-7, table: sync.OnceValue(powersOfTwo)},
	{name: "int64", size: 8, aliases: []string{"i64"}, signed: true},
	{name: "int32", size: 4, aliases: []string{"i32"}, signed: true},
	{name: "int16", size: 2, aliases: []string{"i16"}, signed: true},
	{name: "int8", size: 1, aliases: []string{"i8"}, signed: true},
	{name: "uint64", size: 8, aliases: []string{"u64"}},
	{name: "uint32", size: 4, aliases: []string{"u32"}},
	{name: "uint16", size: 2, aliases: []string{"u16"}},
	{name: "uint8", size: 1, aliases: []string{"u8"}},
	{name: "bool", size: 1},
}

// ParseDType takes a dtype's name, or PyTorch's or safetensors' for it, and
// returns "" for any other text.
func ParseDType(name string) DType {
	name = strings.ToLower(name)
	for _, f := range formats {
		if string(f.name) == name || slices.Contains(f.aliases, name) {
			return f.name
		}
	}
	return ""
}

// DTypes returns the name of every dtype.
func DTypes() []string {
	var names []string
	for _, f := range formats {
		names = append(names, string(f.name))
	}
	return names
}

func (d DType) format() *format {
	if i := slices.IndexFunc(formats, func(f format) bool { return f.name == d }); i >= 0 {
		return &formats[i]
	}
	if d.isOpaque() {
		return &format{name: d, size: 1}
	}
	return &format{}
}

// opaqueSuffix follows the name of a type that is not known, and is read as bytes.
const opaqueSuffix = " as bytes"

func (d DType) isOpaque() bool { return strings.HasSuffix(string(d), opaqueSuffix) }

func (d DType) size() int64 { return d.format().size }

// bits returns the size of an element in a file.
func (d DType) bits() int64 {
	f := d.format()
	return cmp.Or(f.packed, 8*f.size)
}

// IsFloat reports whether d is a floating-point type.
func (d DType) IsFloat() bool { return d.format().rel > 0 }

// specials says which bit patterns of a narrow float are not finite.
type specials int

const (
	ieee         specials = iota // the top exponent holds Inf and NaN
	finite                       // all ones is NaN
	unsignedZero                 // negative zero is NaN, and the bias is one more
	allNumbers                   // none
)

func tabulate(exponentBits, fractionBits int, kind specials) func() []float64 {
	return sync.OnceValue(func() []float64 {
		sign, one, top := 1<<(exponentBits+fractionBits), 1<<fractionBits, 1<<exponentBits-1
		bias := top / 2
		if kind == unsignedZero {
			bias++
		}
		table := make([]float64, 2*sign)
		for bits := range sign {
			exponent, fraction := bits>>fractionBits, bits%one
			v := math.Ldexp(float64(one+fraction), exponent-bias-fractionBits)
			switch {
			case exponent == 0:
				v = math.Ldexp(float64(fraction), 1-bias-fractionBits)
			case kind == ieee && exponent == top && fraction == 0:
				v = math.Inf(1)
			case kind == ieee && exponent == top, kind == finite && bits == sign-1:
				v = math.NaN()
			}
			table[bits], table[sign+bits] = v, -v
		}
		if kind == unsignedZero {
			table[sign] = math.NaN()
		}
		return table
	})
}

// powersOfTwo tabulates fp8_e8m0, which has no sign, no fraction and no zero.
func powersOfTwo() []float64 {
	table := make([]float64, 256)
	for bits := range table {
		table[bits] = math.Ldexp(1, bits-127)
	}
	table[255] = math.NaN()
	return table
}

// floats decodes little-endian elements into dst, which it returns cut to length.
func (f *format) floats(dst []float64, data []byte) []float64 {
	dst = dst[:int64(len(data))/f.size]
	switch f.size {
	case 8:
		for i := range dst {
			dst[i] = math.Float64frombits(binary.LittleEndian.Uint64(data[8*i:]))
		}
	case 4:
		for i := range dst {
			dst[i] = float64(math.Float32frombits(binary.LittleEndian.Uint32(data[4*i:])))
		}
	case 2:
		table := f.table()
		for i := range dst {
			dst[i] = table[binary.LittleEndian.Uint16(data[2*i:])]
		}
	default:
		table := f.table()
		for i := range dst {
			dst[i] = table[data[i]]
		}
	}
	return dst
}

// integer returns element i with a bias, if it is signed, that keeps its order.
func (f *format) integer(data []byte, i int) uint64 {
	var word [8]byte
	copy(word[:f.size], data[int64(i)*f.size:])
	n := binary.LittleEndian.Uint64(word[:])
	switch {
	case f.signed:
		return n ^ f.signBit()
	case f.name == "bool":
		return min(n, 1)
	}
	return n
}

func (f *format) signBit() uint64 { return 1 << (8*f.size - 1) }

// text writes element i with as many digits as tell it from its neighbours.
func (f *format) text(data []byte, i int) string {
	switch {
	case f.rel > 0:
		v := f.floats(make([]float64, 1), data[int64(i)*f.size:][:f.size])[0]
		return strconv.FormatFloat(v, 'g', -1, int(max(8*f.size, 32)))
	case f.signed:
		return strconv.FormatInt(int64(f.integer(data, i)-f.signBit()), 10)
	case f.name == "bool":
		return strconv.FormatBool(data[i] != 0)
	}
	return strconv.FormatUint(f.integer(data, i), 10)
}
