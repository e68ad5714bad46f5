// Trace shows that reading a profiler trace takes linear time and bounded
// memory. It reads gzipped traces of 100 MB and 1 GB in fresh processes, beside
// Go's own gzip and JSON packages, and prints a Markdown table.
package main

import (
	"bufio"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"

	"github.com/org/magpie-action/bench/internal/fresh"
	"github.com/org/magpie-action/internal/read/trace"
)

// A way is what one measured process does with a trace.
type way struct {
	name string
	read func(path string) error
}

var ways = []way{
	{"Unpack only, with `compress/gzip`", func(path string) error {
		return unpacked(path, func(r io.Reader) error { _, err := io.Copy(io.Discard, r); return err })
	}},
	{"Magpie", func(path string) error { return analyze(path, 0, 100) }},
	{"Magpie, from 25% to 75%", func(path string) error { return analyze(path, 25, 75) }},
	// The last holds the whole trace, so it is given only the small one.
	{"Load whole, with `encoding/json`", func(path string) error {
		return unpacked(path, func(r io.Reader) error { return json.NewDecoder(r).Decode(new(any)) })
	}},
}

func unpacked(path string, read func(io.Reader) error) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	r, err := gzip.NewReader(f)
	if err != nil {
		return err
	}
	return read(r)
}

func analyze(path string, start, end float64) error {
	o := trace.DefaultOptions()
	o.StartPct, o.EndPct = start, end
	a, err := trace.Analyze(context.Background(), path, o)
	if err == nil && (len(a.All) != kernelNames || a.Top[0].Shapes == "") {
		err = fmt.Errorf("read %d kernels, the first with shapes %q", len(a.All), a.Top[0].Shapes)
	}
	return err
}

func main() {
	log.SetFlags(0)
	size := flag.Int("mb", 1000, "the large trace's size, unpacked, in `megabytes`")
	only := flag.Int("way", -1, "only read the file that follows in the way with this `index`, as each measured process does")
	flag.Parse()
	var err error
	if *only >= 0 {
		err = ways[*only].read(flag.Arg(0))
	} else {
		err = compare(*size)
	}
	if err != nil {
		log.Fatal(err)
	}
}

const (
	smallMB = 100
	// maxPeak is the promise in docs/traces.md.
	maxPeak = 200e6
)

func compare(largeMB int) error {
	dir, err := os.MkdirTemp("", "magpie-trace-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	small, large := filepath.Join(dir, "small.json.gz"), filepath.Join(dir, "large.json.gz")
	if err := errors.Join(write(small, smallMB*1e6), write(large, largeMB*1e6)); err != nil {
		return err
	}
	fmt.Printf("| Reader | CPU time, %d MB | CPU time, %d MB | Ratio | Against unpacking | Peak memory, %[1]d MB | Peak memory, %[2]d MB |\n", smallMB, largeMB)
	fmt.Println("|---|--:|--:|--:|--:|--:|--:|")
	var smallFloor, largeFloor float64
	for i, w := range ways {
		short, smallPeak, err := measure(i, small)
		if err != nil {
			return err
		}
		if i == len(ways)-1 {
			fmt.Printf("| %s | %.2f s | | | %.1f× | %d MB | |\n", w.name, short, short/smallFloor, smallPeak/1e6)
			break
		}
		long, peak, err := measure(i, large)
		if err != nil {
			return err
		}
		if i == 0 {
			smallFloor, largeFloor = short, long
		}
		fmt.Printf("| %s | %.2f s | %.2f s | %.1f | %.1f× | %d MB | %d MB |\n", w.name, short, long, long/short, long/largeFloor, smallPeak/1e6, peak/1e6)
		if peak > maxPeak {
			return fmt.Errorf("%s took over %.0f MB", w.name, maxPeak/1e6)
		}
	}
	return nil
}

// measure returns seconds of CPU time, and the most resident bytes.
func measure(way int, path string) (seconds float64, peak int64, err error) {
	cpu, peak, err := fresh.Run("-way", fmt.Sprint(way), path)
	if err != nil {
		return 0, 0, fmt.Errorf("%s: %w", ways[way].name, err)
	}
	return cpu.Seconds(), peak, nil
}

const (
	kernelNames = 300
	// The profiler's layout. Each launch has two operators, one within the other.
	operator = `
  {
    "ph": "X", "cat": "cpu_op", "name": "aten::addmm", "pid": 4242, "tid": 4242,
    "ts": %d.859, "dur": %d.426,
    "args": {
      "External id": %d,"Record function id": 0, "Concrete Inputs": ["", "", "", "1"], "Input type": ["c10::BFloat16", "c10::BFloat16", "c10::BFloat16", "Scalar"], "Input Strides": [[1], [4096, 1], [1, 4096], []], "Input Dims": [[4096], [%d, 4096], [4096, 4096], []], "Ev Idx": %[3]d
    }
  },`
	launch = `
  {
    "ph": "X", "cat": "kernel", "name": "void gemm_%d<__nv_bfloat16, 128, 64, true>(__nv_bfloat16 const*, __nv_bfloat16*, int, int)", "pid": 0, "tid": 7,
    "ts": %d.125, "dur": %d.250,
    "args": {
      "External id": %d, "queued": 0, "device": 0, "context": 1, "stream": 7, "correlation": %[4]d, "registers per thread": 168, "shared memory": 49152, "blocks per SM": 0.969697, "warps per SM": 3.878788, "grid": [128, 1, 1], "block": [128, 1, 1], "est. achieved occupancy %%": 6
    }
  },
  {
    "ph": "f", "id": %[4]d, "pid": 0, "tid": 7, "ts": %[2]d.125,
    "cat": "ac2g", "name": "ac2g", "bp": "e"
  },`
)

// write puts all the operators before all the kernels, as the profiler does.
// That is the order in which the most must be remembered.
func write(path string, size int) error {
	f, err := os.Create(path)
	if err != nil {
		return err
	}
	packer, _ := gzip.NewWriterLevel(f, gzip.BestSpeed)
	w := bufio.NewWriterSize(packer, 1<<20)
	const start = 7352191388070
	launches := size / (2*len(operator) + len(launch) + 60)
	fmt.Fprint(w, `{"schemaVersion": 1, "traceEvents": [`)
	for i := range 2 * launches {
		fmt.Fprintf(w, operator, start+20*i, 5+i*7919%13, i+1, 1+i/2000)
	}
	for i := range launches {
		fmt.Fprintf(w, launch, i%kernelNames, start+40*i+9, 5+i*7919%31, 2*i+2)
	}
	fmt.Fprint(w, `{"name": "Record Window End", "ph": "i"}]}`)
	return errors.Join(w.Flush(), packer.Close(), f.Close())
}
