package harness

import (
	"iter"

	"github.com/tidwall/gjson"
)

// isBencher has only the shape to go by: {benchmark: {measure: {"value": n}}}.
func isBencher(doc gjson.Result) bool {
	if !doc.IsObject() || !has(doc, "*.*.value") {
		return false
	}
	fits := true
	doc.ForEach(func(_, benchmark gjson.Result) bool {
		fits = benchmark.IsObject()
		benchmark.ForEach(func(_, measure gjson.Result) bool {
			fits = fits && has(measure, "value")
			return fits
		})
		return fits
	})
	return fits
}

func readBencher(c *collector, docs iter.Seq[gjson.Result]) {
	for doc := range docs {
		for name, benchmark := range c.members(doc) {
			r := c.row(name)
			for measure, metric := range c.members(benchmark) {
				c.addField(r, metric.Get("value"), bencherSample(c, r, measure))
			}
		}
	}
}

// bencherSample knows Bencher's built-in measures. Their units are a convention
// and not in the file, so the options may replace them.
func bencherSample(c *collector, r *row, measure string) sample {
	s := sample{metric: measure, role: candidate}
	switch columnID(measure) {
	case "latency":
		s.unit, s.role = "ns", primary
	case "throughput":
		s.unit = "ops/s"
	case "buildtime":
		s.unit = seconds
	case "filesize":
		s.unit, s.better, s.exact = bytesUnit, Lower, true
	}
	if c.setting(r.name, measure).Unit != "" {
		s.unit = ""
	}
	return s
}
