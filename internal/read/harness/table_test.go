package harness

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"gopkg.in/yaml.v3"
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
	read, offers := 0, 0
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
		} else if strings.Contains(err.Error(), "bench_table:\n") {
			offers++
			if _, again := Read([]byte(text), pasted(t, err)); errors.Is(again, ErrConfig) {
				t.Fatalf("%v\nwhen pasted gave %v\nin:\n%s", err, again, text)
			}
		}
	}
	if offers < tables/200 {
		t.Errorf("only %d tables led to an offer, which checks too little", offers)
	}
	if read < tables/50 {
		t.Errorf("only %d tables were read, which checks too little", read)
	}
}

// pasted returns the options that the YAML in an error's message gives.
func pasted(t *testing.T, err error) Options {
	t.Helper()
	_, text, _ := strings.Cut(err.Error(), "\n")
	var entry struct {
		Table   Table                `yaml:"bench_table"`
		Metrics map[string]Direction `yaml:"metrics"`
	}
	if err := yaml.Unmarshal([]byte(text), &entry); err != nil {
		t.Fatalf("%v\nin:\n%s", err, text)
	}
	opts := Options{Table: &entry.Table}
	for metric, better := range entry.Metrics {
		opts.Metrics = append(opts.Metrics, Metric{Match: metric, Better: better})
	}
	if err := opts.Validate(); err != nil {
		t.Fatalf("%v\nin:\n%s", err, text)
	}
	return opts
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
