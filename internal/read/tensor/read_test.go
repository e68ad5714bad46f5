package tensor

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"os"
	"path/filepath"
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
		{"a.safetensors", one("F4", "2", "0, 1"), "", `"F4"`},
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
	for _, name := range []string{"c.npy", "fortran.npy", "complex.npy", "floats.safetensors"} {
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
