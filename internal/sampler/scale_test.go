package sampler

import (
	"runtime"
	"slices"
	"testing"
	"time"
)

// BenchmarkScale decides 500 and then 5,000 cases, none of which settles within
// 200 pairs, and reports the ratio of the two times and the memory it took.
func BenchmarkScale(b *testing.B) {
	const few, many = 500, 5000
	decide := func(cases int) time.Duration {
		values, jitter := make([]float64, cases), noisy(1, 0.01)
		bench := &fake{values: func(c call) []float64 {
			for i := range values {
				values[i] = undecidable(c) * jitter()
			}
			return values
		}}
		start := time.Now()
		mustRun(b, planOf(commandOf(slices.Repeat([]Case{timed}, cases)...)), bench)
		return time.Since(start)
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
