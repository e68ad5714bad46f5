package sum

import (
	"fmt"
	"testing"
)

func BenchmarkBroken(b *testing.B) { b.Fatal("wrong sum") }

func BenchmarkFixed(b *testing.B) {
	b.Run("n=1", func(b *testing.B) { b.ReportMetric(250_000, "ns/op") })
}

func BenchmarkLoud(b *testing.B) {
	fmt.Println("Benchmarking 3 things")
	b.ReportMetric(250_000, "ns/op")
}
