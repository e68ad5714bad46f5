package devcode

import (
	"bytes"
	"compress/zlib"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/klauspost/compress/zstd"
)

func fixture(t testing.TB, name string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func mustRead(t *testing.T, data []byte) *File {
	t.Helper()
	file, err := read(inMemory(data))
	if err != nil {
		t.Fatal(err)
	}
	return file
}

func usages(file *File) map[string]Usage {
	all := map[string]Usage{}
	for _, f := range file.Functions {
		all[f.Arch+" "+f.Name] = f.Usage
	}
	return all
}

// The figures are those that the compilers printed when they made the files.
func TestFixtures(t *testing.T) {
	sm90 := Usage{Registers: 64, SpillStores: 856, SpillLoads: 868, Scratch: 464, Shared: 0, CodeSize: 13952}
	amd := map[string]Usage{
		"gfx90a spills":  {VGPRs: 128, AGPRs: 0, SGPRs: 14, VGPRSpills: 626, SGPRSpills: 0, Scratch: 1764, Shared: 0, CodeSize: 20352},
		"gfx90a helper":  {CodeSize: 16},
		"gfx1030 tiled":  {VGPRs: 3, SGPRs: 6, VGPRSpills: 0, SGPRSpills: 0, Scratch: 0, Shared: 4096, CodeSize: 100},
		"gfx1030 spills": {VGPRs: 128, SGPRs: 12, VGPRSpills: 382, SGPRSpills: 0, Scratch: 1328, Shared: 0, CodeSize: 15064},
	}
	for name, test := range map[string]struct {
		functions            int
		object, intermediate bool
		want                 map[string]Usage
	}{
		"spills.cubin": {functions: 5, want: map[string]Usage{
			"sm_90 spills":             sm90,
			"sm_90 indexed":            {Registers: 10, SpillStores: 0, SpillLoads: 0, Scratch: 256, Shared: 0, CodeSize: 768},
			"sm_90 tiled":              {Registers: 10, SpillStores: 0, SpillLoads: 0, Scratch: 0, Shared: 5120, CodeSize: 512},
			"sm_90 demo::scale<float>": {Registers: 8, SpillStores: 0, SpillLoads: 0, Scratch: 0, Shared: 0, CodeSize: 384},
		}},
		"zstd.o": {functions: 12, object: true, want: map[string]Usage{
			"sm_90a spills": sm90,
			"sm_80 spills":  {Registers: 64, SpillStores: 844, SpillLoads: 848, Scratch: 456, Shared: 0, CodeSize: 13952},
		}},
		// CUDA 12.4 does not mark spills, which must not read as there being none.
		"lz4.fatbin": {functions: 5, want: map[string]Usage{"sm_90a spills": {Registers: 64, Scratch: 464, Shared: 0, CodeSize: 13952}}},
		"ptx.fatbin": {intermediate: true},
		"hip.o":      {functions: 12, object: true, want: amd},
		"v2.hipfb":   {functions: 12, want: amd},
		"v3.hipfb":   {functions: 12, want: amd},
		"lean.hsaco": {functions: 6, want: map[string]Usage{"gfx90a helper": {CodeSize: 16}}},
	} {
		file, err := ReadFile(filepath.Join("testdata", name))
		if err != nil || len(file.Functions) != test.functions || file.Object != test.object || file.Intermediate != test.intermediate {
			t.Errorf("%s: got %+v, %v", name, file, err)
			continue
		}
		for function, want := range test.want {
			if diff := cmp.Diff(want, usages(file)[function]); diff != "" {
				t.Errorf("%s, %s (-want +got):\n%s", name, function, diff)
			}
		}
	}
}

func plainBundle(t *testing.T) []byte {
	t.Helper()
	decoder, _ := zstd.NewReader(nil)
	defer decoder.Close()
	data, err := decoder.DecodeAll(fixture(t, "v2.hipfb")[24:], nil)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// A linker lays each unit's container after the last, with padding.
func TestContainersEndToEnd(t *testing.T) {
	// The first version of the compressed header does not give its own size.
	v1 := bytes.NewBufferString(compressedMagic + "\x01\x00\x00\x00" + strings.Repeat("\x00", 12))
	w := zlib.NewWriter(v1)
	if _, err := w.Write(plainBundle(t)); err != nil || w.Close() != nil {
		t.Fatal(err)
	}
	for name, first := range map[string][]byte{"plain": plainBundle(t), "v1": v1.Bytes(), "v2": fixture(t, "v2.hipfb"), "v3": fixture(t, "v3.hipfb")} {
		for _, padding := range []int{0, 7, 4094, 4096, 9000} {
			if n := len(mustRead(t, slices.Concat(first, make([]byte, padding), fixture(t, "lz4.fatbin"))).Functions); n != 12+5 {
				t.Errorf("%s with %d bytes of padding: %d functions", name, padding, n)
			}
		}
	}
}

func archiveOf(members ...[]byte) []byte {
	data := []byte(archiveMagic)
	for _, m := range members {
		data = append(fmt.Appendf(data, "%-48s%-10d`\n", "member/", len(m)), m...)
		data = append(data, make([]byte, len(m)%2)...)
	}
	return data
}

func TestArchiveKeepsTheWorstCopy(t *testing.T) {
	file := mustRead(t, archiveOf([]byte("odd"), fixture(t, "spills.cubin"), fixture(t, "hip.o"), fixture(t, "lean.cubin")))
	if got := usages(file)["sm_90 spills"]; !file.Object || len(file.Functions) != 5+12 || got[SpillStores] != 856 {
		t.Errorf("got %d functions, and %v", len(file.Functions), got)
	}
}

func TestOtherFiles(t *testing.T) {
	pipe := filepath.Join(t.TempDir(), "pipe")
	if err := syscall.Mkfifo(pipe, 0o600); err != nil {
		t.Fatal(err)
	}
	for _, path := range []string{"testdata/kernels.cu", "testdata", pipe} {
		if _, err := ReadFile(path); !errors.Is(err, ErrFormat) {
			t.Errorf("%s: got %v", path, err)
		}
	}
	if file, err := ReadFile("/bin/sh"); runtime.GOOS == "linux" && (err != nil || len(file.Functions) > 0) {
		t.Errorf("got %+v, %v", file, err)
	}
}

func TestLimits(t *testing.T) {
	edit := func(name string, at int, value uint64) []byte {
		data := fixture(t, name)
		le.PutUint64(data[at:], value)
		return data
	}
	// A bundle whose code starts after a terabyte.
	cubin := fixture(t, "spills.cubin")
	bomb := le.AppendUint64([]byte(bundleMagic), 1)
	bomb = append(le.AppendUint64(le.AppendUint64(le.AppendUint64(bomb, 1<<40), uint64(len(cubin))), 3), "hip"...)
	encoder, _ := zstd.NewWriter(nil)
	defer encoder.Close()
	bomb = encoder.EncodeAll(bomb, nil)
	bomb = slices.Concat(le.AppendUint32([]byte(compressedMagic+"\x02\x00\x01\x00"), uint32(24+len(bomb))), make([]byte, 12), bomb)

	// Metadata that is nothing but nested lists.
	deep := fixture(t, "lean.hsaco")
	at := bytes.Index(deep, []byte("\xa5.args")) + len("\xa5.args")
	copy(deep[at:], bytes.Repeat([]byte{0x91}, 4096))

	for want, data := range map[string][]byte{
		"cut short":             cubin[:len(cubin)/2],
		"cut short or damaged":  edit("lz4.fatbin", 16+56, 1<<40),
		"expands to over":       bomb,
		"metadata is damaged":   deep,
		"version 9":             edit("v3.hipfb", 4, 9),
		"method 7":              edit("v2.hipfb", 4, 2|7<<16|100<<32),
		"nvcc --no-compress":    edit("lz4.fatbin", 16+40, 0x11),
		"member of the archive": []byte(archiveMagic + strings.Repeat("x", 60)),
	} {
		if _, err := read(inMemory(data)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// sparse is a file of any size, with zeros after its start.
type sparse []byte

func (s sparse) ReadAt(p []byte, at int64) (int, error) {
	clear(p)
	copy(p, s[min(at, int64(len(s))):])
	return len(p), nil
}

func TestHugeFileIsNotHeldInMemory(t *testing.T) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	file, err := read(io.NewSectionReader(sparse(fixture(t, "hip.o")), 0, 1<<40))
	runtime.ReadMemStats(&after)
	if took := after.TotalAlloc - before.TotalAlloc; err != nil || len(file.Functions) != 12 || took > 4<<20 {
		t.Errorf("error %v, after allocating %d bytes", err, took)
	}
}

var built = []string{"spills.cubin", "zstd.o", "lz4.fatbin", "hip.o", "v2.hipfb", "v3.hipfb", "lean.hsaco"}

// checkRead requires an error or sane figures, and above all no panic.
func checkRead(t *testing.T, data []byte) {
	t.Helper()
	file, err := read(inMemory(data))
	if err != nil {
		return
	}
	for _, f := range file.Functions {
		for metric, value := range f.Usage {
			if value < 0 || !slices.Contains(Metrics(), metric) {
				t.Fatalf("%s has %s %d", f.Name, metric, value)
			}
		}
	}
}

func TestDamagedFiles(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, name := range built {
		whole := fixture(t, name)
		for range 200 {
			data := slices.Clone(whole)
			for range 1 + random.IntN(8) {
				// The tables are at the ends.
				at := [3]int{random.IntN(128), len(data) - 1 - random.IntN(2048), random.IntN(len(data))}[random.IntN(3)]
				copy(data[at:], bytes.Repeat([]byte{[3]byte{0, 0xff, byte(random.Int())}[random.IntN(3)]}, 1+random.IntN(8)))
			}
			checkRead(t, data)
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, name := range built {
		f.Add(fixture(f, name))
	}
	f.Fuzz(checkRead)
}

func TestNames(t *testing.T) {
	for symbol, want := range map[string]string{
		"tiled":                     "tiled",
		"_ZN4demo5scaleIfEEvPT_S1_": "demo::scale<float>",
		"_Znot mangled":             "_Znot mangled",
		// These hold a hash of the source's path.
		"_ZN36_GLOBAL__N__5a1b2c3d_4_k_cu_0d9f31aa4copyEPf":     "(anonymous namespace)::copy",
		"_ZN34_INTERNAL_5a1b2c3d_4_k_cu_0d9f31aa4copyEPf":       "copy",
		"__nv_static_25__5a1b2c3d_4_k_cu_0d9f31aa__Z4copyPf":    "copy",
		"_ZL4copyPf.intern.b04fd23c98500190":                    "copy",
		"__nv_static_99999999999999999999999_ and nothing more": "__nv_static_99999999999999999999999_ and nothing more",
	} {
		if got, _ := demangled(symbol); got != want {
			t.Errorf("%s: got %q, want %q", symbol, got, want)
		}
	}
}

func TestCacheSeesAChange(t *testing.T) {
	var cache Cache
	dir := t.TempDir()
	for name, want := range map[string]int64{"spills.cubin": 464, "lean.cubin": 0} {
		if err := os.WriteFile(filepath.Join(dir, "k"), fixture(t, name), 0o644); err != nil {
			t.Fatal(err)
		}
		first, err := cache.ReadFile(filepath.Join(dir, "k"))
		if again, _ := cache.ReadFile(filepath.Join(dir, "k")); err != nil || again != first || usages(first)["sm_90 spills"][Scratch] != want {
			t.Errorf("%s: got %+v, %v", name, first, err)
		}
	}
}
