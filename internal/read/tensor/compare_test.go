package tensor

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"testing"
)

func raw[T any](t testing.TB, dtype DType, values ...T) *Tensor {
	t.Helper()
	data, err := binary.Append(nil, binary.LittleEndian, values)
	if err != nil {
		t.Fatal(err)
	}
	return parse(t, "raw", data, dtype)[0]
}

func compare(t testing.TB, base, head *Tensor, tol Tolerance) Difference {
	t.Helper()
	d, err := Compare(t.Context(), base, head, tol)
	if err != nil {
		t.Fatal(err)
	}
	return d
}

func TestCompare(t *testing.T) {
	nan, inf := math.NaN(), math.Inf(1)
	f := func(values ...float64) *Tensor { return raw(t, "fp64", values...) }
	set := Tolerance{Abs: new(0.5), Rel: new(0.25)}
	for name, c := range map[string]struct {
		base, head *Tensor
		tol        Tolerance
		want       string
	}{
		"at the limit":           {f(2, -2, 0), f(3, -3, 0.5), set, "0 [] / 0 0"},
		"relative to base":       {f(2, 3.25), f(3.25, 2), set, "1 [0] 2/3.25 0 0"},
		"worst by its tolerance": {f(1000, 0), f(1500, 5), set, "2 [1] 0/5 0 0"},
		"NaN is worst":           {f(0, 1), f(1e300, nan), set, "2 [1] 1/NaN 0 0"},
		"NaN on base":            {f(nan), f(1), set, "1 [0] NaN/1 0 0"},
		"infinities":             {f(inf, -inf, nan, inf), f(inf, -inf, nan, -inf), set, "1 [3] +Inf/-Inf 1 2"},
		"the same specials":      {f(inf, nan, 1), f(inf, nan, 1), set, "0 [] / 1 1"},
		"Inf allows nothing":     {f(inf), f(1), set, "1 [0] +Inf/1 0 0"},
		"signed zero":            {f(0), f(math.Copysign(0, -1)), Tolerance{Rel: new(0.0)}, "0 [] / 0 0"},
		"rtol 0 is exact":        {f(1, 1), f(1+1e-15, 2), Tolerance{Rel: new(0.0)}, "2 [1] 1/2 0 0"},
		"large integers":         {raw[int64](t, "int64", 1<<62), raw[int64](t, "int64", 1<<62+1), set, "1 [0] 4611686018427387904/4611686018427387905 0 0"},
		"integer tolerance":      {raw[int8](t, "int8", -1, 127), raw[int8](t, "int8", 0, -128), Tolerance{Integer: 1}, "1 [1] 127/-128 0 0"},
		"unsigned":               {raw[uint16](t, "uint16", 65535), raw[uint16](t, "uint16", 0), set, "1 [0] 65535/0 0 0"},
		"bool":                   {raw[uint8](t, "bool", 1, 1), raw[uint8](t, "bool", 255, 0), set, "1 [1] true/false 0 0"},
		"empty":                  {f(), f(), Tolerance{}, "0 [] / 0 0"},
	} {
		d := compare(t, c.base, c.head, c.tol)
		if got := fmt.Sprintf("%d %v %s/%s %d %d", d.Differing, d.Worst.Index, d.Worst.Base, d.Worst.Head, d.BothNaN, d.BothInf); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestDefaultTolerance(t *testing.T) {
	const n, terms = 300, 4096
	rng := rand.New(rand.NewPCG(1, 2))
	var forward, backward, short, small, masked, maskedWrong [n]float32
	for i := range n {
		var x [terms]float32
		for j := range x {
			x[j] = float32(rng.NormFloat64())
		}
		for j := range x {
			forward[i], backward[i] = forward[i]+x[j], backward[i]+x[terms-1-j]
		}
		short[i], small[i] = forward[i]-x[0], 1e-9*forward[i]
		if masked[i], maskedWrong[i] = x[0], x[0]+0.01; i%30 > 0 {
			masked[i], maskedWrong[i] = -1e9, -1e9
		}
	}
	differing := func(base, head [n]float32) int64 {
		return compare(t, raw(t, "fp32", base[:]...), raw(t, "fp32", head[:]...), Tolerance{}).Differing
	}
	if got := differing(forward, backward); got > 0 || forward == backward {
		t.Errorf("sums in another order: %d differ", got)
	}
	if got := differing(forward, short); got < n*9/10 {
		t.Errorf("sums that lack a term: only %d differ", got)
	}
	if got := differing(small, [n]float32{}); got < n*9/10 {
		t.Errorf("zeros for small values: only %d differ", got)
	}
	if got := differing(masked, maskedWrong); got != (n+29)/30 {
		t.Errorf("errors beside a mask: %d differ, want %d", got, (n+29)/30)
	}
}

func TestOppositeOrders(t *testing.T) {
	for _, shape := range []Index{{300, 517}, {2, 70000}, {70000, 3}, {7, 50, 1, 9, 31}, {260, 2, 260}, {1, 1}, {70001}} {
		total := (&Tensor{Shape: shape}).Len()
		c, f := make([]int32, total), make([]int32, total)
		inF, wrong := strides(shape, fortranOrder), total*2/3
		for i := range total {
			at := int64(0)
			for d, rest := len(shape)-1, i; d >= 0; d, rest = d-1, rest/shape[d] {
				at += rest % shape[d] * inF[d]
			}
			if c[i], f[at] = int32(i), int32(i); i == wrong {
				f[at] = -1
			}
		}
		x, y := raw(t, "int32", c...), raw(t, "int32", f...)
		x.Shape, y.Shape, y.order = shape, shape, fortranOrder
		for _, d := range []Difference{compare(t, x, y, Tolerance{}), compare(t, y, x, Tolerance{})} {
			if d.Differing != 1 || !slices.Equal(d.Worst.Index, unravel(wrong, shape, cOrder)) || d.Gap != float64(wrong+1) {
				t.Errorf("%v: got %+v", shape, d)
			}
		}
	}
}

func TestCompareStops(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Compare(ctx, raw[float32](t, "fp32", 1), raw[float32](t, "fp32", 1), Tolerance{}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

// onDisk returns a square of side² values, which differ a little with lowByte.
func onDisk(t testing.TB, dtype DType, side int64, lowByte byte) *Tensor {
	file, err := os.Create(filepath.Join(t.TempDir(), "raw"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { file.Close() })
	row := slices.Repeat([]byte{0x3c}, int(side*dtype.size()))
	row[0] = lowByte
	for range side {
		if _, err := file.Write(row); err != nil {
			t.Fatal(err)
		}
	}
	return &Tensor{DType: dtype, Shape: Index{side, side}, file: file}
}

func TestMemoryDoesNotGrow(t *testing.T) {
	allocated := func(side int64) uint64 {
		x, y := onDisk(t, "fp32", side, 0), onDisk(t, "fp32", side, 1)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		compare(t, x, y, Tolerance{})
		runtime.ReadMemStats(&after)
		return after.TotalAlloc - before.TotalAlloc
	}
	if small, large := allocated(256), allocated(2048); large > 2*small {
		t.Errorf("64 times the data took %d bytes, against %d", large, small)
	}
}

// BenchmarkCompare shows that the bytes allocated do not grow with the size.
func BenchmarkCompare(b *testing.B) {
	for _, c := range []struct {
		name    string
		dtype   DType
		side    int64
		lowByte byte
	}{
		{"close", "fp32", 512, 1}, {"close", "fp32", 4096, 1}, {"close", "fp32", 16384, 1}, {"close", "bf16", 4096, 1},
		{"equal", "fp32", 4096, 0}, {"transposed", "fp32", 4096, 1},
	} {
		bytes := c.side * c.side * c.dtype.size()
		b.Run(fmt.Sprintf("%s/%s/%dMiB", c.name, c.dtype, bytes>>20), func(b *testing.B) {
			x, y := onDisk(b, c.dtype, c.side, 0), onDisk(b, c.dtype, c.side, c.lowByte)
			if c.name == "transposed" {
				y.order = fortranOrder
			}
			b.SetBytes(bytes)
			b.ReportAllocs()
			for b.Loop() {
				compare(b, x, y, Tolerance{})
			}
		})
	}
}
