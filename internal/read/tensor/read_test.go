package tensor

import (
	"archive/zip"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func fixture(t testing.TB, name string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func parse(t testing.TB, name string, data []byte, dtype DType) []*Tensor {
	t.Helper()
	tensors, err := Read(bytes.NewReader(data), int64(len(data)), name, dtype)
	if err != nil {
		t.Fatalf("%s: %v", name, err)
	}
	return tensors
}

// texts returns the elements by their index.
func texts(t *testing.T, x *Tensor) map[string]string {
	t.Helper()
	all, f := map[string]string{}, x.DType.format()
	err := eachBlock(t.Context(), x, x, func(b block) {
		for i := range len(b.base) / int(f.size) {
			all[b.index(i).String()] = f.text(b.base, i)
		}
	})
	if err != nil {
		t.Fatal(err)
	}
	return all
}

func TestNumPyLayouts(t *testing.T) {
	for name, dtypes := range map[string][2]DType{
		"c.npy": {"", "fp32"}, "big_endian.npy": {"", "fp32"}, "fortran.npy": {"", "fp32"}, "version3.npy": {"", "fp32"},
		"void.npy": {"", "bf16"}, "bits.npy": {"bf16", "bf16"},
	} {
		x := parse(t, name, fixture(t, name), dtypes[0])[0]
		if x.DType != dtypes[1] || x.Shape.String() != "[2, 3, 4]" {
			t.Fatalf("%s is %s %v", name, x.DType, x.Shape)
		}
		got := texts(t, x)
		for i := range 24 {
			if at := fmt.Sprintf("[%d, %d, %d]", i/12, i/4%3, i%4); got[at] != fmt.Sprint(i-5) {
				t.Errorf("%s%s = %s, want %d", name, at, got[at], i-5)
			}
		}
	}
	for name, want := range map[string]string{
		"scalar.npy":  "map[[]:-9223372036854775808]",
		"complex.npy": "map[[0, 0]:1 [0, 1]:2 [1, 0]:3 [1, 1]:-4]",
	} {
		if got := fmt.Sprint(texts(t, parse(t, name, fixture(t, name), "")[0])); got != want {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
}

func TestNarrowFloatsAsPyTorchReadsThem(t *testing.T) {
	byName := map[string]*Tensor{}
	for _, x := range parse(t, "floats.safetensors", fixture(t, "floats.safetensors"), "") {
		byName[x.Name] = x
	}
	for _, name := range []string{"float8_e4m3fn", "float8_e5m2", "float8_e4m3fnuz", "float8_e5m2fnuz", "float16", "bfloat16"} {
		got, want := texts(t, byName[name]), texts(t, byName[name+" as fp32"])
		if byName[name].DType != ParseDType(name) || len(want) < 256 {
			t.Fatalf("%s is read as %d of %s", name, len(want), byName[name].DType)
		}
		for at := range want {
			if got[at] != want[at] {
				t.Errorf("%s%s = %s, want %s", name, at, got[at], want[at])
			}
		}
	}
}

func safetensors(header string, data int) []byte {
	return append(append(binary.LittleEndian.AppendUint64(nil, uint64(len(header))), header...), make([]byte, data)...)
}

// damaged changes a byte of the first array in an archive.
func damaged(archive []byte) []byte {
	archive[100] ^= 0x55
	return archive
}

func TestMXTypes(t *testing.T) {
	byName := map[string]*Tensor{}
	for _, x := range parse(t, "mx.safetensors", fixture(t, "mx.safetensors"), "") {
		byName[x.Name] = x
	}
	if got, want := texts(t, byName["scales"]), texts(t, byName["scales as fp32"]); len(got) != 256 || !maps.Equal(got, want) {
		t.Errorf("fp8_e8m0 is read as %v, want %v", got, want)
	}
	// The values are those of the Open Compute Project's MX specification.
	fp6 := []byte{0b01_000001, 0b1000_0111, 0b111111_00} // 1, 29, 8 and 63
	for want, x := range map[string]*Tensor{
		"0 0.5 1 1.5 2 3 4 6 -0 -0.5 -1 -1.5 -2 -3 -4 -6": byName["fp4"],
		"0.125 6.5 1 -7.5":  parse(t, "a.bin", fp6, ParseDType("F6_E2M3"))[0],
		"0.0625 20 0.5 -28": parse(t, "a.bin", fp6, ParseDType("F6_E3M2"))[0],
	} {
		var got []string
		all := texts(t, x)
		for i := range x.Len() {
			got = append(got, all[Index{i}.String()])
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s is read as %v, want %s", x.DType, got, want)
		}
	}
}

func TestZerosAreNoAnswerInAnyType(t *testing.T) {
	for _, name := range DTypes() {
		dtype := DType(name)
		data := bytes.Repeat([]byte{0x55}, 3*blockLen/2) // more than one block of the narrow types
		if d := compare(t, parse(t, "a", data, dtype)[0], parse(t, "a", make([]byte, len(data)), dtype)[0], Tolerance{}); d.Differing != 8*int64(len(data))/dtype.bits() {
			t.Errorf("only %d zeros differ in %s", d.Differing, name)
		}
	}
}

func TestAnUnknownTypeIsComparedAsBytes(t *testing.T) {
	data := safetensors(`{"a": {"dtype": "F3_NEW", "shape": [8], "data_offsets": [0, 3]}, "b": {"dtype": "F32", "shape": [1], "data_offsets": [3, 7]}}`, 7)
	changed := bytes.Clone(data)
	changed[len(data)-5]++
	base, head := parse(t, "a.safetensors", data, ""), parse(t, "a.safetensors", changed, "")
	if base[0].DType != "F3_NEW as bytes" || base[1].DType != "fp32" {
		t.Fatalf("got %s and %s", base[0].DType, base[1].DType)
	}
	if d := compare(t, base[0], head[0], Tolerance{Integer: 5}); d.Differing != 1 {
		t.Errorf("got %+v", d)
	}
}

func TestNPZ(t *testing.T) {
	stored := parse(t, "stored.npz", fixture(t, "stored.npz"), "")
	compressed := parse(t, "compressed.npz", fixture(t, "compressed.npz"), "")
	var got []string
	for i, x := range stored {
		got = append(got, fmt.Sprint(x.Name, " ", x.DType, " ", x.Shape))
		if d := compare(t, x, compressed[i], Tolerance{}); d.Differing != 0 {
			t.Errorf("%s differs when it is compressed: %+v", x.Name, d)
		}
	}
	if want := "grid fp32 [2, 3, 4]; text U1 as bytes [4]; count int64 []"; strings.Join(got, "; ") != want {
		t.Errorf("got %q, want %s", got, want)
	}
	if !maps.Equal(texts(t, compressed[0]), texts(t, parse(t, "c.npy", fixture(t, "c.npy"), "")[0])) {
		t.Errorf("the grid is %v", texts(t, compressed[0]))
	}
}

// Each array of the fixture is in C order and in Fortran order, and then in
// Fortran order with its element [1, 2, 0] changed.
func TestOrderChangesNoValueOfAnyType(t *testing.T) {
	arrays := parse(t, "orders.npz", fixture(t, "orders.npz"), "")
	if len(arrays) != 3*9 {
		t.Fatalf("got %d arrays", len(arrays))
	}
	for three := range slices.Chunk(arrays, 3) {
		c, fortran, changed := three[0], three[1], three[2]
		if d := compare(t, c, fortran, Tolerance{}); d.Differing != 0 || !maps.Equal(texts(t, c), texts(t, fortran)) {
			t.Errorf("%s: %+v", c.Name, d)
		}
		for _, pair := range [][2]*Tensor{{c, changed}, {changed, c}, {fortran, changed}} {
			if d := compare(t, pair[0], pair[1], Tolerance{}); d.Differing != 1 || !slices.Equal(d.Worst.Index[:3], Index{1, 2, 0}) {
				t.Errorf("%s against %s: %+v", pair[0].Name, pair[1].Name, d)
			}
		}
	}
}

// Finding the tolerance reads base from its start again, in mid-comparison.
func TestALongCompressedArray(t *testing.T) {
	const n = 3 * blockLen
	read := func(last float32) *Tensor {
		values := slices.Repeat([]float32{1}, n)
		values[blockLen], values[n-1] = last, last
		dict := fmt.Sprintf("{'descr': '<f4', 'fortran_order': False, 'shape': (%d,)}", n)
		var file bytes.Buffer
		archive := zip.NewWriter(&file)
		member, err := archive.Create("a.npy")
		if err != nil {
			t.Fatal(err)
		}
		fmt.Fprintf(member, "\x93NUMPY\x01\x00%c\x00%s", len(dict), dict)
		if err := errors.Join(binary.Write(member, binary.LittleEndian, values), archive.Close()); err != nil {
			t.Fatal(err)
		}
		return parse(t, "a.npz", file.Bytes(), "")[0]
	}
	if d := compare(t, read(1), read(2), Tolerance{}); d.Differing != 2 {
		t.Errorf("got %+v", d)
	}
}

func TestRefusals(t *testing.T) {
	npy := fixture(t, "c.npy")
	one := func(dtype, shape, offsets string) []byte {
		return safetensors(fmt.Sprintf(`{"a": {"dtype": %q, "shape": [%s], "data_offsets": [%s]}}`, dtype, shape, offsets), 8)
	}
	const entry = `{"dtype": "F32", "shape": [2], "data_offsets": [0, 8]}`
	for _, c := range []struct {
		name  string
		data  []byte
		dtype DType
		want  string
	}{
		{"a.npy", nil, "", "ends within its header"},
		{"a.npy", npy[:40], "", "ends within its header"},
		{"a.npy", npy[:len(npy)-1], "", "holds 95 bytes of data, but fp32 [2, 3, 4] takes 96"},
		{"a.npy", []byte("not at all a NumPy file"), "", "does not start as"},
		{"a.npy", npy, "bf16", "holds fp32, which cannot be read as bf16"},
		{"a.npy", bytes.Replace(npy, []byte("<f4"), []byte("|V1"), 1), "", "needs a dtype"},
		{"a.npy", fixture(t, "record.npy"), "", "plain array"},
		{"a.npy", fixture(t, "text.npy"), "", `"U1"`},
		{"a.bin", make([]byte, 8), "", "needs a dtype"},
		{"a.bin", make([]byte, 7), "fp16", "whole number"},
		{"a.safetensors", binary.LittleEndian.AppendUint64(nil, math.MaxUint64), "", "limit of 16 MiB"},
		{"a.safetensors", safetensors("[]", 0), "", "not a JSON object"},
		{"a.safetensors", one("F4", "3", "0, 1"), "", "takes 1.5"},
		{"a.safetensors", one("", "8", "0, 8"), "", "no dtype"},
		{"a.npy", bytes.Replace(npy, []byte("<f4"), []byte("|u1"), 1), "fp4_e2m1", "how fp4_e2m1 is packed"},
		{"a.npz", npy, "", "not a whole .npz file"},
		{"a.npz", damaged(fixture(t, "compressed.npz")), "", "damaged"},
		{"a.safetensors", one("F32", "3", "0, 12"), "", "not within the file"},
		{"a.safetensors", one("F32", "2", "-8, 0"), "", "not within the file"},
		{"a.safetensors", one("F32", "-1, -2", "0, 8"), "", "not valid"},
		{"a.safetensors", one("U8", "4294967296, 4294967296", "0, 0"), "", "takes"},
		{"a.safetensors", one("U8", strings.Repeat("1, ", 40)+"8", "0, 8"), "", "limit of 32"},
		{"a.safetensors", safetensors(`{"a": `+entry+`, "b": `+entry+`}`, 8), "", "overlaps"},
	} {
		if _, err := Read(bytes.NewReader(c.data), int64(len(c.data)), c.name, c.dtype); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s %.60q: got %v, want %q", c.name, c.data, err, c.want)
		}
	}
}

// FuzzRead checks that whatever is accepted can be read to its end.
func FuzzRead(f *testing.F) {
	for _, name := range []string{"c.npy", "fortran.npy", "complex.npy", "floats.safetensors", "mx.safetensors", "stored.npz", "compressed.npz"} {
		f.Add(fixture(f, name), filepath.Ext(name))
	}
	f.Fuzz(func(t *testing.T, data []byte, name string) {
		tensors, err := Read(bytes.NewReader(data), int64(len(data)), name, "")
		for i := 0; err == nil && i < len(tensors); i++ {
			if d, err := Compare(t.Context(), tensors[i], tensors[i], Tolerance{}); err != nil || d.Differing > 0 {
				t.Fatalf("%+v, %v", d, err)
			}
		}
	})
}
