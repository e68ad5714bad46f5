package harness

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func TestTheIndexFindsTheFirstEntryThatMatches(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	text := func(parts ...string) string {
		var out strings.Builder
		for range 1 + random.IntN(4) {
			out.WriteString(parts[random.IntN(len(parts))])
		}
		return out.String()
	}
	matched := 0
	for range 300 {
		var entries []Metric
		for i := range 20 {
			entries = append(entries, Metric{Match: text("gemm", "time", "/8", "*", "*::"), Unit: fmt.Sprint(i)})
		}
		index := newMetricIndex(entries)
		for range 20 {
			name, metric := text("gemm", "time", "/8"), text("gemm", "time")
			var want Metric
			if i := slices.IndexFunc(entries, func(m Metric) bool { return m.matches(name, metric) }); i >= 0 {
				want = entries[i]
				matched++
			}
			if got := index.first(name, metric); got != want {
				t.Fatalf("%s::%s got %+v, want %+v", name, metric, got, want)
			}
		}
	}
	if matched < 1000 {
		t.Errorf("only %d matched, which checks too little", matched)
	}
}

func BenchmarkManyMetrics(b *testing.B) {
	var data []byte
	for i := range 5000 {
		data = fmt.Appendf(data, `{"name": "gemm/N=%d/fwd", "unit": "ms", "value": 1}`+"\n", i)
	}
	for _, entries := range []int{0, 1000} {
		var opts Options
		for i := range entries {
			opts.Metrics = append(opts.Metrics, Metric{Match: fmt.Sprintf("*N=%d/*::time", 5*i), Better: Lower})
		}
		b.Run(fmt.Sprint(entries), func(b *testing.B) {
			for b.Loop() {
				if _, err := Read(data, opts); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
