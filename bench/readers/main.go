// Readers shows that reading benchmark output takes linear time. It reads 10 MB
// and 100 MB of each kind in a fresh process, and prints the times, their ratio
// and the peak memory as a Markdown table.
package main

import (
	"bufio"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"time"

	"github.com/org/magpie-action/bench/internal/fresh"
	"github.com/org/magpie-action/internal/read/harness"
)

// A kind is output that can be made as long as is wanted.
type kind struct {
	name, head string
	record     func(w io.Writer, i int)
	tail       string
}

const kernel = `"void gemm_%d<float, 128, 64, true>(float const*, float const*, float*, int, int, int)"`

var kinds = []kind{
	{"rocprofv3 trace", `"Kind","Agent_Id","Dispatch_Id","Kernel_Name","Start_Timestamp","End_Timestamp","VGPR_Count","Grid_Size_X","Grid_Size_Y","Grid_Size_Z"` + "\n",
		func(w io.Writer, i int) {
			start := 8819330200067564 + 10000*i
			fmt.Fprintf(w, `"KERNEL_DISPATCH","Agent 1",%d,`+kernel+",%d,%d,64,4096,1,1\n", i, i%200, start, start+jitter(i))
		}, ""},
	{"ncu details", `"ID","Process ID","Process Name","Kernel Name","Grid Size","Section Name","Metric Name","Metric Unit","Metric Value"` + "\n",
		func(w io.Writer, i int) {
			fmt.Fprintf(w, `"%d","7","a",`+kernel+`,"(64, 1, 1)","GPU Speed Of Light Throughput","Duration","ns","%d.25"`+"\n", i, i%200, jitter(i))
		}, ""},
	{"Google Benchmark JSON", `{"context": {}, "benchmarks": [` + "\n",
		func(w io.Writer, i int) {
			fmt.Fprintf(w, `{"name": "BM_gemm/%d", "run_name": "BM_gemm/%[1]d", "run_type": "iteration", "repetition_index": %d, "threads": 1, `+
				`"iterations": 1000, "real_time": %d.25, "cpu_time": %[3]d.5, "time_unit": "ns"},`+"\n", i%200, i, jitter(i))
		}, `{"name": "BM_last", "real_time": 1}]}`},
	{"Go benchmark text", "pkg: example.com/gemm\n",
		func(w io.Writer, i int) {
			fmt.Fprintf(w, "BenchmarkGemm/size=%d-8 \t 1000000\t %d ns/op\t 16 B/op\t 1 allocs/op\n", i%200, jitter(i))
		}, ""},
	{"JSON lines", "",
		func(w io.Writer, i int) {
			fmt.Fprintf(w, `{"name": "gemm<float, 128, 64, true>/%d", "dtype": "bf16", "layout": "row major", "run": %d, "unit": "us", "value": %d.25}`+"\n", i%200, i, jitter(i))
		}, ""},
	{"CSV with CRLF", "kernel,run,M,N,K,dtype,time_us\r\n",
		func(w io.Writer, i int) {
			fmt.Fprintf(w, kernel+",%d,4096,4096,4096,bf16,%d.25\r\n", i%200, i, jitter(i))
		}, ""},
	{"log, then one JSON row", "", logLine, `[{"name": "fwd", "unit": "ms", "value": 1.25}]`},
	{"log, then a table", "", logLine, "N,time_ms\n8,1.25\n"},
}

func logLine(w io.Writer, i int) {
	fmt.Fprintf(w, "[INFO] step %d: loaded {shard %d} of the model, loss %d.5\n", i, i%200, jitter(i))
}

// jitter is a value that is not in order, so that taking a median has work to do.
func jitter(i int) int { return 1000 + i*7919%4001 }

func main() {
	log.SetFlags(0)
	runs := flag.Int("runs", 3, "read each file this many times, and report the fastest")
	read := flag.String("read", "", "only read this `file`, as each measured process does")
	flag.Parse()
	var err error
	if *read != "" {
		_, err = harness.ReadFiles([]string{*read}, harness.Options{})
	} else {
		err = compare(*runs)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func compare(runs int) error {
	dir, err := os.MkdirTemp("", "magpie-readers-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	fmt.Println("| Output | CPU time, 10 MB | CPU time, 100 MB | Ratio | Peak memory, 100 MB |\n|---|--:|--:|--:|--:|")
	for _, k := range kinds {
		path := filepath.Join(dir, "output")
		small, _, err := k.measure(path, 10e6, runs)
		if err != nil {
			return err
		}
		large, peak, err := k.measure(path, 100e6, runs)
		if err != nil {
			return err
		}
		fmt.Printf("| %s | %.2f s | %.2f s | %.1f | %d MB |\n", k.name, small.Seconds(), large.Seconds(), float64(large)/float64(small), peak/1e6)
	}
	return nil
}

// measure returns the least CPU time of some runs, and the most resident bytes.
func (k kind) measure(path string, size int64, runs int) (least time.Duration, peak int64, err error) {
	if err := k.write(path, size); err != nil {
		return 0, 0, err
	}
	for run := range max(runs, 1) {
		took, resident, err := fresh.Run("-read", path)
		if err != nil {
			return 0, 0, fmt.Errorf("%s: %w", k.name, err)
		}
		if run == 0 || took < least {
			least = took
		}
		peak = max(peak, resident)
	}
	return least, peak, nil
}

func (k kind) write(path string, size int64) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	w := bufio.NewWriterSize(file, 1<<20)
	counter := &countingWriter{w: w}
	fmt.Fprint(counter, k.head)
	for i := 0; counter.n < size; i++ {
		k.record(counter, i)
	}
	fmt.Fprint(counter, k.tail)
	return errors.Join(w.Flush(), file.Close())
}

// A countingWriter counts what it is given. The bufio.Writer keeps any error.
type countingWriter struct {
	w *bufio.Writer
	n int64
}

func (c *countingWriter) Write(p []byte) (int, error) {
	c.n += int64(len(p))
	return c.w.Write(p)
}
