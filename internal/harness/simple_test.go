package harness

import "testing"

func BenchmarkReadOneRow(b *testing.B) {
	data := []byte(`[{"name": "fwd", "unit": "ms", "value": 1.25}]` + "\n")
	b.ReportAllocs()
	for b.Loop() {
		if res, err := Read(data, Options{}); err != nil || res.Measurements[0].Value != 0.00125 {
			b.Fatal(res, err)
		}
	}
}
