package harness

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

// TestOddTables reaches the combinations of whole cells that fuzzing, which
// changes bytes, seldom does.
func TestOddTables(t *testing.T) {
	headers := strings.Split("|name|N|us|time|time (ms)|A (GB/s)|Torch (GB/s)|B (x)|B ()|value|unit|metric|status|kernelName|max_err|min_ms|bw|run|...|Diff", "|")
	cells := strings.Split("|0|1|8.0|2.5|1,5|1,234|1.024|-1|1e999|NaN|-|3 ms|4 GB/s|5 KiB|9%|ms|B|a|a b|Total|failed|skipped|...", "|")
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(from []string, n int) (picked []string) {
		for range n {
			picked = append(picked, from[random.IntN(len(from))])
		}
		return picked
	}
	const tables = 3000
	read := 0
	for range tables {
		header := pick(headers, 1+random.IntN(5))
		rows := [][]string{header}
		for range random.IntN(5) {
			rows = append(rows, pick(cells, len(header)))
		}
		opts := Options{Format: pick([]string{Auto, tableFormat, tritonFormat}, 1)[0]}
		if config := (Table{Keys: pick(header, random.IntN(2)), Metrics: pick(header, random.IntN(2))}); config.validate() == nil && random.IntN(2) == 0 {
			opts.Table = &config
		}
		text := layOut(rows, random.IntN(4))
		res, err := Read([]byte(text), opts)
		if checkContract(t, res, err); t.Failed() {
			t.Fatalf("with %+v in:\n%s", opts, text)
		}
		if err == nil {
			read++
		}
	}
	if read < tables/50 {
		t.Errorf("only %d tables were read, which checks too little", read)
	}
}

// layOut writes rows as CSV of either kind, as Markdown, or as pandas does.
func layOut(rows [][]string, layout int) string {
	var out strings.Builder
	out.WriteString([]string{"", "", "", "plot:\n"}[layout])
	for i, row := range rows {
		switch layout {
		case 0, 1:
			out.WriteString(`"` + strings.Join(row, []string{`","`, `";"`}[layout]) + `"`)
		case 2:
			out.WriteString("| " + strings.Join(row, " | ") + " |")
			if i == 0 {
				out.WriteString("\n|---|")
			}
		default:
			out.WriteByte(" 0123"[i])
			for _, cell := range row {
				fmt.Fprintf(&out, "%14s", cell)
			}
		}
		out.WriteByte('\n')
	}
	return out.String()
}
