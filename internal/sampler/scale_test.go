package sampler

import (
	"runtime"
	"slices"
	"syscall"
	"testing"
	"time"
)

// BenchmarkScale decides 500 and then 5,000 cases, none of which settles within
// 200 pairs, and reports the ratio of the two CPU times, and the memory.
func BenchmarkScale(b *testing.B) {
	const few, many = 500, 5000
	decide := func(cases int) time.Duration {
		values, jitter := make([]float64, cases), noisy(1, 0.001)
		bench := &fake{values: func(c call) []float64 {
			for i := range values {
				values[i] = undecidable(c) * jitter()
			}
			return values
		}}
		start := cpuTime(b)
		outcomes := mustRun(b, planOf(commandOf(slices.Repeat([]Case{timed}, cases)...)), bench)
		took := cpuTime(b) - start
		if slices.ContainsFunc(outcomes[0], func(o Outcome) bool { return len(o.Samples) < 200 }) {
			b.Fatal("a case settled early")
		}
		return took
	}
	var small, large time.Duration
	for b.Loop() {
		small += decide(few)
		large += decide(many)
	}
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	b.ReportMetric(float64(large)/float64(small), "times-500-cases")
	b.ReportMetric(float64(large.Nanoseconds())/float64(b.N*many*200), "ns/pair")
	b.ReportMetric(float64(memory.Sys)/1e6, "peak-MB")
}

// cpuTime is what this process has used, which other work disturbs far less
// than it does the clock.
func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
