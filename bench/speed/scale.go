package main

import (
	"bufio"
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/procfs"

	"github.com/org/magpie-action/report"
)

// emitCommand makes this program the benchmark that scale has Magpie run.
const emitCommand = "emit"

// emit prints cases so noisy that none is settled early.
func emit(count string) {
	w := bufio.NewWriter(os.Stdout)
	separator := '['
	for i := range must(strconv.Atoi(count)) {
		fmt.Fprintf(w, `%c{"name":"shape/n=%d","unit":"ms","value":%.6g}`, separator, i, math.Exp(rand.NormFloat64()/2))
		separator = ','
	}
	fmt.Fprintln(w, "]")
	check(w.Flush())
}

// scale times the whole command: running, reading, deciding, and writing text,
// Markdown and JSON.
func scale(l *lab) []row {
	l.write("magpie.yaml", fmt.Sprintf(`kernels:
  - {id: small, type: cpu, bench_command: %[1]s %[2]s 500}
  - {id: large, type: cpu, bench_command: %[1]s %[2]s 5000}
gate: {threshold: 1%%}
`, must(os.Executable()), emitCommand))
	l.commit()
	saved := filepath.Join(l.top, "saved")
	var peak uint64
	measure := func(kernel string) func() time.Duration {
		return func() time.Duration {
			cmd := l.command(magpie, "compare", "--kernel", kernel, "-o", saved)
			start := time.Now()
			check(cmd.Start())
			stop := make(chan bool)
			go func() {
				_ = cmd.Wait() // the report is checked below
				close(stop)
			}()
			peak = max(peak, peakMemory(cmd.Process.Pid, stop))
			return time.Since(start)
		}
	}
	small, large := sideBySide(3, measure("small"), measure("large"))

	rep := must(report.Read(bytes.NewReader(must(os.ReadFile(filepath.Join(saved, "report.json"))))))
	pairs := 0
	for _, c := range rep.Cases {
		pairs += c.Pairs
	}
	work := fmt.Sprintf("%d cases × %.0f pairs", len(rep.Cases), float64(pairs)/float64(len(rep.Cases)))
	return []row{{
		work: work + ", against 500 cases", figure: fmt.Sprintf("%.1f× (%.1f s, %.1f s)", large/small, large, small),
		bound: "≤ 12×", met: len(rep.Cases) == 5000 && large <= 12*small,
	}, {
		work: "The same: peak memory of driver and worker, added", figure: fmt.Sprintf("%d MB", peak/1e6),
		bound: "≤ 300 MB", met: peak > 0 && peak <= 300e6,
	}}
}

// peakMemory watches a driver, its supervisor and its worker until stop is closed, and
// returns the sum of their peaks in bytes.
func peakMemory(pid int, stop <-chan bool) (total uint64) {
	peaks := map[int]uint64{}
	for {
		ids := []int{pid}
		for _, supervisor := range children(pid) {
			ids = append(append(ids, supervisor), children(supervisor)...)
		}
		for _, id := range ids {
			p, err := procfs.NewProc(id)
			if err != nil {
				continue
			}
			if status, _ := p.NewStatus(); status.VmHWM > 0 {
				peaks[id] = status.VmHWM
			}
		}
		select {
		case <-time.After(10 * time.Millisecond):
		case <-stop:
			for _, peak := range peaks {
				total += peak
			}
			return total
		}
	}
}

// children asks the kernel for a process's children. procfs could find them only
// by reading every process, which would slow the command that is being timed.
func children(pid int) (ids []int) {
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))
	for _, list := range lists {
		text, _ := os.ReadFile(list)
		for id := range strings.FieldsSeq(string(text)) {
			ids = append(ids, must(strconv.Atoi(id)))
		}
	}
	return ids
}
