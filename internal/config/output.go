package config

import (
	"strings"
	"time"

	"github.com/org/magpie-action/internal/harness"
)

// readFormat returns "" for auto, so that writing the default changes nothing.
func readFormat(v value) string {
	format := strings.ToLower(v.trimmed())
	if format == harness.Auto {
		return ""
	}
	return format
}

func readTable(v value) *harness.Table {
	t := &harness.Table{}
	v.fields(fields{
		"keys":        set(&t.Keys, listOf(value.trimmed)),
		"metrics":     set(&t.Metrics, listOf(value.trimmed)),
		"labels":      set(&t.Labels, listOf(value.trimmed)),
		"unit":        set(&t.Unit, value.trimmed),
		"unit_column": set(&t.UnitColumn, value.trimmed),
	})
	return t
}

func readMetrics(v value) []harness.Metric {
	if !v.isMap() {
		v.invalid("give each metric its direction, as in `metrics: {tflops: higher}`")
		return nil
	}
	var metrics []harness.Metric
	for _, e := range v.entries() {
		m := harness.Metric{Match: e.key}
		if e.isMap() {
			e.fields(fields{
				"better": set(&m.Better, readDirection),
				"unit":   set(&m.Unit, value.trimmed),
				"gate":   set(&m.Gate, optional(value.boolean)),
				"exact":  set(&m.Exact, optional(value.boolean)),
			})
		} else {
			m.Better = readDirection(e)
		}
		metrics = append(metrics, m)
	}
	return metrics
}

func readDirection(v value) harness.Direction {
	return harness.Direction(oneOf(string(harness.Lower), string(harness.Higher), string(harness.Equal), string(harness.Info))(v))
}

func checkOutput(v value, got map[string]value, k Kernel) {}

func readQuantity(v value) Quantity {
	if n, ok := parseNumber(v.word()); ok {
		return Quantity{Value: n}
	}
	d, err := time.ParseDuration(strings.ReplaceAll(v.word(), " ", ""))
	if err != nil {
		v.invalid("use a time such as 2us, or a number in the metric's own unit")
	}
	return Quantity{d.Seconds(), "s"}
}
