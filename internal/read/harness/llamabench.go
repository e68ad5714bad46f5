package harness

import (
	"cmp"
	"fmt"
	"iter"
	"path"
	"strings"

	"github.com/tidwall/gjson"
)

func isLlamaBench(doc gjson.Result) bool { return has(firstRecord(doc), "avg_ts", "n_prompt") }

func readLlamaBench(c *collector, docs iter.Seq[gjson.Result]) {
	for test := range c.records(docs) {
		r := c.variant(joinName(test.Get("model_type").Str, llamaTestName(test)), llamaSettings(c, test)...)
		c.addDevice(cmp.Or(test.Get("gpu_info").Str, test.Get("cpu_info").Str))
		label := test.Get("backends").Str
		c.addField(r, test.Get("avg_ts"), sample{metric: "avg_ts", unit: tokensRate, role: primary, label: label})
		c.addField(r, test.Get("avg_ns"), sample{metric: "avg_ns", unit: "ns", label: label})
	}
}

// llamaTestName names a test as llama-bench's own table does.
func llamaTestName(test gjson.Result) string {
	var parts []string
	if n := test.Get("n_prompt").Int(); n > 0 {
		parts = append(parts, fmt.Sprint("pp", n))
	}
	if n := test.Get("n_gen").Int(); n > 0 {
		parts = append(parts, fmt.Sprint("tg", n))
	}
	name := strings.Join(parts, "+")
	if n := test.Get("n_depth").Int(); n > 0 {
		name += fmt.Sprint(" @ d", n)
	}
	return name
}

// llamaSettings takes every field for a setting unless it is known not to be
// one, because new settings appear often.
func llamaSettings(c *collector, test gjson.Result) []pair {
	var settings []pair
	for key, value := range c.members(test) {
		switch kind, _, _ := strings.Cut(key, "_"); {
		case kind == "avg", kind == "stddev", kind == "samples", kind == "build",
			key == "test_time", key == "model_size", key == "model_n_params":
		case key == "model_filename":
			settings = append(settings, pair{"model", path.Base(value.Str)})
		case value.IsBool(): // other builds write the same switch as 0 or 1
			settings = append(settings, pair{key, fmt.Sprint(value.Int())})
		default:
			settings = append(settings, pair{key, value.String()})
		}
	}
	return settings
}
