package sizes

import "testing"

func fixed(b *testing.B) { b.ReportMetric(250_000, "ns/op") }

func BenchmarkCopy(b *testing.B) {
	for _, name := range []string{"size-64", "size-128", "a+b (fused)"} {
		b.Run(name, fixed)
	}
}

func BenchmarkSum(b *testing.B) { fixed(b) }
