package harness

import (
	"cmp"

	"github.com/tidwall/gjson"
)

func isPytest(doc gjson.Result) bool {
	return has(doc, "machine_info", "benchmarks") || has(doc, "benchmarks.0.stats")
}

func readPytest(c *collector, docs []gjson.Result) {
	for _, doc := range docs {
		for _, benchmark := range c.members(doc.Get("benchmarks")) {
			r := c.row(cmp.Or(benchmark.Get("fullname").Str, benchmark.Get("name").Str))
			r.setNative(benchmark.Get("fullname").Str)
			stats := benchmark.Get("stats")
			c.addStatistics(r, stats, seconds)
			c.addField(r, stats.Get("ops"), sample{metric: "ops", unit: "ops/s"})
			for key, value := range c.members(benchmark.Get("extra_info")) {
				if value.Type == gjson.Number {
					c.addField(r, value, sample{metric: "extra_info." + key})
				}
			}
		}
	}
}

// addStatistics records the summary of times that pytest-benchmark and
// hyperfine both write.
func (c *collector) addStatistics(r *row, stats gjson.Result, unit string) {
	c.addField(r, stats.Get("median"), sample{metric: "median", unit: unit, role: primary})
	for _, key := range []string{"mean", "min", "max"} {
		c.addField(r, stats.Get(key), sample{metric: key, unit: unit})
	}
	c.addField(r, stats.Get("stddev"), sample{metric: "stddev", unit: unit, better: Info})
}
