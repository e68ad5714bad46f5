package harness

import (
	"strings"

	"github.com/org/magpie-action/report"
	"github.com/tidwall/gjson"
)

// latencyMarker starts the line that AMD's Magpie has a testcase print.
const latencyMarker = "MAGPIE_LATENCY_JSON:"

func isLatencyLine(in *input) bool { return strings.Contains(in.text, latencyMarker) }

func readLatencyLines(c *collector, in *input) {
	seen := ordinals{}
	for line := range strings.Lines(in.text) {
		_, payload, ok := strings.Cut(line, latencyMarker)
		if !ok || c.err != nil {
			continue
		}
		found := false
		for value, err := range jsonValues(payload, false) {
			if found = err == nil; !found {
				break
			}
			doc := gjson.Parse(value.text)
			r, stats := c.row(seen.next(doc.Get("name").Str)), doc.Get("stats")
			if failure := doc.Get("error").Str; failure != "" {
				r.fail(report.FaultCrash, failure)
			} else if !stats.IsObject() {
				r.fail(report.FaultNoNumber, "the line has no stats")
			}
			c.checkFields(r, doc)
			median := stats.Get("median_ms")
			if !median.Exists() {
				median = stats.Get("p50_ms")
			}
			c.addField(r, median, sample{metric: "median_ms", unit: "ms", role: primary})
			for _, key := range []string{"p99_ms", "min_ms", "max_ms"} {
				c.addField(r, stats.Get(key), sample{metric: key, unit: "ms"})
			}
			c.addField(r, stats.Get("std_ms"), sample{metric: "std_ms", unit: "ms", better: Info})
			break
		}
		if !found {
			c.row(seen.next("")).fail(report.FaultNoNumber, "invalid JSON after "+latencyMarker+payload)
		}
	}
}
