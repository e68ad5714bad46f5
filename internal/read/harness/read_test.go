package harness

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func mustRead(t *testing.T, text string, opts Options) *Result {
	t.Helper()
	res, err := Read([]byte(text), opts)
	if err != nil {
		t.Fatalf("%v\nin:\n%s", err, text)
	}
	checkContract(t, res, err)
	return res
}

// gating returns "name: metric" for each measurement that gates.
func gating(res *Result) []string {
	var names []string
	for _, m := range res.Measurements {
		if m.Gates {
			names = append(names, m.Name+": "+m.Metric)
		}
	}
	return names
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got error %v, want one with %q", err, part)
	}
}

func writeFiles(t *testing.T, files map[string]string) (paths []string) {
	dir := t.TempDir()
	for name, content := range files {
		paths = append(paths, filepath.Join(dir, name))
		if err := os.WriteFile(paths[len(paths)-1], []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return paths
}

func TestNamesMatchAcrossSides(t *testing.T) {
	const trace = "Kernel_Name,Start_Timestamp,End_Timestamp,Grid_Size_X,Thread_Id\n"
	const ncu = "Process ID,Process Name,Kernel Name,Grid Size,Metric Name,Metric Unit,Metric Value\n"
	for change, sides := range map[string][2]string{
		"checkout": {
			`{"results": [{"command": "/w/base/bin/a --in /w/base/tmp/x /w/base", "median": 1}]}`,
			`{"results": [{"command": "/w/head/bin/a --in /w/head/tmp/x /w/head", "median": 1}]}`,
		},
		"temporary file": {
			`[{"name": "load /tmp/tmpa1b2_c3d/x", "unit": "ns", "value": 990}]`,
			`[{"name": "load /tmp/tmpz9y8x7w6/x", "unit": "µs", "value": 1.0}]`,
		},
		"GOMAXPROCS": {"BenchmarkA/n-20-8\t1\t5 ns/op\n", "BenchmarkA/n-20-48\t1\t5 ns/op\n"},
		"winning instance": {
			"Best Perf for M = 8 KBatch = 1 : 1 ms, 2 TFlops, 3 GB/s, DeviceGemmXdl<1>\n",
			"Best Perf for M = 8 KBatch = 4 : 1 ms, 2 TFlops, 3 GB/s, DeviceGemmWmma<2>\n",
		},
		"tuned kernel": {"M,libtype,solidx,us,kernelName\n8,ck,1,2.5,a\n", "M,libtype,solidx,us,kernelName\n8.0,asm,7,2.5,b\n"},
		"build and new settings": {
			`{"build_number": 1, "model_filename": "/a/m.gguf", "flash_attn": true, "n_prompt": 8, "avg_ts": 1}`,
			`{"build_number": 2, "model_filename": "/b/m.gguf", "flash_attn": 1, "no_host": false, "n_prompt": 8, "avg_ts": 1}`,
		},
		"signature, grid and library version": {
			trace + `"void cub::CUB_200400_900_NS::k<2>(int, int)",1,5,64,100`,
			trace + `"void cub::CUB_200500_900_NS::k<2>(int, int, bool)",1,5,128,200`,
		},
		"process": {ncu + `1,a,k,"(1, 1, 1)",Duration,ns,5`, ncu + `2,b,k,"(2, 1, 1)",Duration,usecond,5`},
		"device number": {
			`{"devices": [{"id": 0, "name": "L4"}], "benchmarks": [{"name": "a", "states": [{"name": "Device=0", "device": 0, "summaries": [{"tag": "nv/cold/time/gpu/mean", "data": [{"name": "value", "value": "1"}]}]}]}]}`,
			`{"devices": [{"id": 5, "name": "L4"}], "benchmarks": [{"name": "a", "states": [{"name": "Device=5", "device": 5, "summaries": [{"tag": "nv/cold/time/gpu/mean", "data": [{"name": "value", "value": "1"}]}]}]}]}`,
		},
		"Triton's version": {"add:\n     N  Triton\n0  8.0     1.5\n", "add:\n   N  Triton (ms)\n0  8          1.5\n"},
	} {
		t.Run(change, func(t *testing.T) {
			metrics := []Metric{{Match: "Triton", Unit: "ms"}}
			base := gating(mustRead(t, sides[0], Options{Roots: []string{"/w/base/", "/w/base/tmp"}, Metrics: metrics}))
			head := gating(mustRead(t, sides[1], Options{Roots: []string{"/w/head/tmp", "/w/head"}, Metrics: metrics}))
			if len(base) != 1 || !slices.Equal(base, head) {
				t.Errorf("base has %q and head has %q", base, head)
			}
		})
	}
}

func TestFilesOfSeveralProcessesMerge(t *testing.T) {
	const header = "Kernel_Name,Start_Timestamp,End_Timestamp\n"
	const stats = "Name,Calls,TotalDurationNs,AverageNs\nhipMalloc,1,9,9\n"
	res, err := ReadFiles(writeFiles(t, map[string]string{
		"11_kernel_trace.csv": header + "k,0,10\nk,0,20\n", "12_kernel_trace.csv": header + "k,0,90\n",
		"11_kernel_stats.csv": stats, "11_hip_api_stats.csv": stats, "11_agent_info.csv": "Node_Id,Name\n0,gfx942\n",
	}), Options{})
	want := `rocprofv3
"(all kernels)"
    total_time = 1.2e-07 [s] lower
    calls = 3 [] info
"k"
  * time = 2e-08 [s] lower
    total_time = 1.2e-07 [s] lower
    calls = 3 [] info
`
	if diff := cmp.Diff(want, show(res, err)); diff != "" {
		t.Error(diff)
	}
}

func TestFilesOfSeveralPlotsStayApart(t *testing.T) {
	const plot = "N,Triton (ms)\n8.000000,1.500000\n"
	res, err := ReadFiles(writeFiles(t, map[string]string{"fwd.csv": plot, "bwd.csv": plot, "fwd.png": "\x89PNG", "results.html": "<html>"}), Options{})
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff([]string{"bwd/N=8: Triton", "fwd/N=8: Triton"}, gating(res)); diff != "" {
		t.Error(diff)
	}
}

func TestUnreadableFiles(t *testing.T) {
	paths := writeFiles(t, map[string]string{"a.json": `[{"name": "a", "unit": "s", "value": 1}]`, "notes.txt": "hello"})
	_, err := ReadFiles(paths, Options{})
	if wantError(t, err, "notes.txt: no reader"); !errors.Is(err, ErrUnrecognized) {
		t.Errorf("%v is not ErrUnrecognized", err)
	}
	_, err = ReadFiles(nil, Options{})
	wantError(t, err, "bench_output")

	pipe := filepath.Join(t.TempDir(), "pipe")
	if err := syscall.Mkfifo(pipe, 0o600); err != nil {
		t.Fatal(err)
	}
	_, err = ReadFiles([]string{pipe}, Options{})
	wantError(t, err, "not a regular file")
}

func TestLimits(t *testing.T) {
	_, err := Read(make([]byte, MaxOutput+1), Options{})
	wantError(t, err, "larger than 256 MiB")

	// The limit is on all the files together. The second is sparse.
	paths := writeFiles(t, map[string]string{"a": "some text", "b": ""})
	if err := os.Truncate(slices.Max(paths), MaxOutput); err != nil {
		t.Fatal(err)
	}
	_, err = ReadFiles(paths, Options{})
	wantError(t, err, "larger than 256 MiB")

	var rows strings.Builder
	for i := range MaxMeasurements {
		fmt.Fprintf(&rows, `{"name": "%d", "unit": "s", "value": 1}`+"\n", i)
	}
	if res, err := Read([]byte(rows.String()), Options{}); err != nil || len(res.Measurements) != MaxMeasurements {
		t.Errorf("at the limit: %v", err)
	}
	_, err = Read([]byte(rows.String()+`{"name": "more", "unit": "s", "value": 1}`), Options{})
	wantError(t, err, "more than 100000 measurements")

	_, err = Read([]byte(`[{"name": "`+strings.Repeat("n", maxName+1)+`", "unit": "s", "value": 1}]`), Options{})
	wantError(t, err, "longer than 64 KiB")

	_, err = Read([]byte(`[{"name": "a", "unit": "s", "value": 1, "extra": `+strings.Repeat("[", 1e6)+strings.Repeat("]", 1e6)+"}]"), Options{})
	wantError(t, err, "nested more than 100 deep")
}

func TestLongLines(t *testing.T) {
	text := strings.Repeat("word ", 600_000)
	res := mustRead(t, `{"model_id": "m", "generated_texts": ["`+text+`"], "completed": 1, "output_throughput": 5}`, Options{})
	if got := res.Measurements[0].Value; got != 5 {
		t.Errorf("got %v, want 5", got)
	}
	kernel := strings.Repeat("T", 20_000)
	res = mustRead(t, "Kernel_Name,Start_Timestamp,End_Timestamp\n"+kernel+",1,2\n", Options{})
	if got := gating(res); !slices.Equal(got, []string{kernel + ": time"}) {
		t.Errorf("got %.100q", got)
	}
}

func TestProfilesWithTrailingSpaces(t *testing.T) {
	for _, name := range []string{"ncu", "rocprofv3"} {
		_, fixtures := loadFixtures(t, name)
		for _, f := range fixtures {
			want, err := Read(f.data, f.opts)
			if err != nil {
				continue
			}
			spaced := strings.ReplaceAll(string(f.data), "\n", "  \n")
			if diff := cmp.Diff(show(want, nil), show(Read([]byte(spaced), f.opts))); diff != "" {
				t.Errorf("%s/%s (-want +got):\n%s", name, f.title, diff)
			}
		}
	}
}

func TestValidate(t *testing.T) {
	for _, format := range append(Formats(), Auto, Wall, "", "NVBench") {
		if err := (Options{Format: format}).Validate(); (err != nil) != (format == regexFormat) {
			t.Errorf("format %q: %v", format, err)
		}
	}
	for want, opts := range map[string]Options{
		`bench_format: "gbench" is not one of`: {Format: "gbench"},
		"regex needs a bench_pattern":          {Format: "regex"},
		"bench_pattern: error parsing regexp":  {Pattern: "(?P<value>"},
		"needs a group for the number":         {Pattern: `(?P<time>\d+)`},
		"bench_pattern: it has no effect":      {Format: "go", Pattern: `(?P<value>\d+)`},
		"bench_table: it has no effect":        {Format: Wall, Table: &Table{}},
		`column "N" is listed twice`:           {Table: &Table{Keys: []string{"N"}, Metrics: []string{"N"}}},
		`metrics: "a": better is "up"`:         {Metrics: []Metric{{Match: "a", Better: "up"}}},
		"better must be lower or higher":       {Metrics: []Metric{{Match: "a", Better: Info, Gate: new(true)}}},
	} {
		wantError(t, opts.Validate(), want)
	}
}

func BenchmarkReadOneRow(b *testing.B) {
	data := []byte(`[{"name": "fwd", "unit": "ms", "value": 1.25}]` + "\n")
	b.ReportAllocs()
	for b.Loop() {
		if res, err := Read(data, Options{}); err != nil || res.Measurements[0].Value != 0.00125 {
			b.Fatal(res, err)
		}
	}
}
