package harness

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

// traceOf returns a trace, last launch first, in which each kernel takes as
// many seconds as its place.
func traceOf(launches ...string) string {
	text := "Dispatch_Id,Kernel_Name,Start_Timestamp,End_Timestamp\n"
	for i, kernel := range slices.Backward(launches) {
		text += fmt.Sprintf("%d,\"void %s(int)\",0,%d000000000\n", i+1, kernel, i+1)
	}
	return text
}

func TestUseNamesOf(t *testing.T) {
	const stats = "Name,Calls,TotalDurationNs,AverageNs\n"
	const ncu = "ID,Process ID,Kernel Name,Grid Size,Metric Name,Metric Unit,Metric Value\n"
	const shape = "a: dim 2, lengths {8, 4}\n"
	for _, tt := range []struct{ change, base, head, want string }{
		{"nothing", traceOf("k<1>", "k<2>"), traceOf("k<1>", "k<2>"), "k<1>=1; k<2>=2"},
		{"the order", traceOf("k<1>", "k<2>"), traceOf("k<2>", "k<1>"), "k<1>=2; k<2>=1"},
		{"a tile", traceOf("k<float, 64>"), traceOf("k<float, Tile<128>>"), "k<float, 64>=1 k<float, Tile<128>>"},
		{"a kernel becomes a template", traceOf("k"), traceOf("k<4>"), "k=1 k<4>"},
		{"every tile", traceOf("k<1, 8>", "k<2, 8>"), traceOf("k<1, 9>", "k<2, 9>"), "k<1, 8>=1 k<1, 9>; k<2, 8>=2 k<2, 9>"},
		{"one tile, and the order", traceOf("k<1>", "k<2>", "k<3>"), traceOf("k<4>", "k<2>", "k<1>"), "k<1>=3; k<2>=2; k<3>=1 k<4>"},
		{
			"each shape gets the grid of the one before",
			ncu + "0,1,k,4,Duration,s,1\n1,1,k,8,Duration,s,2\n", ncu + "0,1,k,2,Duration,s,1\n1,1,k,4,Duration,s,2\n",
			"k/grid=4=1 k/grid=2; k/grid=8=2 k/grid=4",
		},
		{"one tile in statistics", stats + "k<1>,1,1,1e9\nk<2>,1,1,2e9\n", stats + "k<3>,1,1,2e9\nk<1>,1,1,1e9\n", "k<1>=1; k<2>=2 k<3>"},
		{
			"the operator", shape + "Perf: 1000 ms, 2 GB/s, DeviceGemmXdl<1>\n", shape + "Perf: 2000 ms, 1 GB/s, DeviceGemmWmma<2>\n",
			"DeviceGemmXdl/a=8x4=2 DeviceGemmWmma<2>",
		},

		// These are other problems, or may be.
		{"the type of data", traceOf("k<float, 1>"), traceOf("k<__half, 1>"), "k<__half, 1>=1"},
		{"the kernel", traceOf("k<1>"), traceOf("j<1>"), "j<1>=1"},
		{"one is dropped", traceOf("k<1>", "k<2>"), traceOf("k<3>"), "k<3>=1"},
		{"two tiles in statistics", stats + "k<1>,1,1,1e9\nk<2>,1,1,2e9\n", stats + "k<3>,1,1,1e9\nk<4>,1,1,2e9\n", "k<3>=1; k<4>=2"},
		{"the name is that of a row that failed", stats + "k<1>,1,1,1e9\n", stats + "k<1>,1,1,0\nk<2>,1,1,1e9\n", "k<2>=1"},
		{"the shape", shape + "Perf: 1000 ms, 2 GB/s, A<1>\n", "a: dim 1, lengths {9}\nPerf: 1000 ms, 2 GB/s, B<1>\n", "B/a=9=1 B<1>"},
	} {
		t.Run(tt.change, func(t *testing.T) {
			head := mustRead(t, tt.head, Options{})
			head.UseNamesOf(mustRead(t, tt.base, Options{}))
			checkContract(t, head, nil)
			var rows []string
			for _, m := range head.Measurements {
				if m.Gates {
					rows = append(rows, strings.TrimSpace(fmt.Sprintf("%s=%v %s", m.Name, m.Value, m.Label)))
				}
			}
			slices.Sort(rows)
			if got := strings.Join(rows, "; "); got != tt.want {
				t.Errorf("got %s, want %s", got, tt.want)
			}
		})
	}
}
