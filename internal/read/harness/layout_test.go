package harness

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// TestPlainTablesAmidLogs prints a name, a size, a time and a rate in the usual
// ways, with logs anywhere. Every row must be read, and nothing else.
func TestPlainTablesAmidLogs(t *testing.T) {
	logs := []string{
		"", "warming up", "Backward pass", "Loading the next shard", "Tuning, please wait", "step 3 of 8", "Device: gfx942",
		"2026-01-02 03:04:05,123 INFO ready", "[INFO] loss=0.53", "Done in 3.5 seconds", "peak memory: 12.5 MB", "----------",
		" 50%|#####     | 1/2 [00:01<00:01,  1.25s/it]", "warning: falling back to the slow path", "# a comment",
	}
	layouts := []struct{ cell, before, between, after string }{
		{"%s", "", ",", ""}, {"%s", "", "\t", ""}, {"%s", "| ", " | ", " |"}, {"%-12s", "", " ", ""}, {"%12s", "", " ", ""}, {"%s", "", "  ", ""},
	}
	random := rand.New(rand.NewPCG(3, 4))
	for range 2000 {
		layout, columns := layouts[random.IntN(len(layouts))], 2+random.IntN(3)
		var out strings.Builder
		printLogs := func() {
			for range max(0, random.IntN(5)-2) {
				fmt.Fprintln(&out, logs[random.IntN(len(logs))])
			}
		}
		printRow := func(name, size, time, rate string) {
			cells := [][]string{2: {name, time}, 3: {name, size, time}, 4: {name, size, time, rate}}[columns]
			for i, cell := range cells {
				cells[i] = fmt.Sprintf(layout.cell, cell)
			}
			fmt.Fprintln(&out, layout.before+strings.Join(cells, layout.between)+layout.after)
		}
		printLogs()
		printRow("name", "N", "time (s)", "GB/s")
		if layout.before != "" {
			fmt.Fprintln(&out, "|---|---|")
		}
		want := map[string]float64{}
		for _, name := range []string{"copy", "sum", "layer_norm", "k2"}[:1+random.IntN(4)] {
			printLogs()
			time := float64(1+random.IntN(999)) / 8
			printRow(name, "64", fmt.Sprintf("%.3f", time), "7.5")
			if columns > 2 {
				name += "/N=64"
			}
			want[name] = time
		}
		printLogs()

		res, got := mustRead(t, out.String(), Options{}), map[string]float64{}
		for _, m := range res.Measurements {
			if m.Metric == "time" {
				got[m.Name] = m.Value
			}
		}
		if diff := cmp.Diff(want, got); diff != "" || len(res.Failed) > 0 {
			t.Fatalf("%s\nwas read as %s", out.String(), show(res, nil))
		}
	}
}
