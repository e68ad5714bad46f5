package harness

import (
	"iter"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// Liger-Kernel prints its results as JSON, and adds them to one long CSV in
// which each row names its own metric and unit. Both give the same names.

// A ligerPoint gives the fields of one point of a plot, by their CSV names.
type ligerPoint func(field string) string

func (p ligerPoint) name() string {
	parameters := []pair{{p("x_name"), plainNumber(p("x_value"))}}
	gjson.Parse(p("extra_benchmark_config_str")).ForEach(func(key, value gjson.Result) bool {
		if key.Str != "" {
			parameters = append(parameters, pair{key.Str, value.String()})
		}
		return true
	})
	return joinName(p("kernel_name"), p("kernel_provider"), p("kernel_operation_mode"), joinPairs(parameters))
}

func (p ligerPoint) record(c *collector, style numberStyle) {
	s := sample{metric: p("metric_name"), unit: p("metric_unit")}
	if s.metric == "memory" {
		s.better = Lower
	} else if !isReference(p("kernel_provider")) {
		s.role = primary
	}
	c.addDevice(p("gpu_name"))
	c.addText(c.variant(p.name(), pair{"gpu", p("gpu_name")}), p("y_value_50"), style, s)
}

func isLigerJSON(doc gjson.Result) bool {
	return has(firstRecord(doc), "kernel_provider", "y_values_50")
}

func readLigerJSON(c *collector, docs iter.Seq[gjson.Result]) {
	for plot := range c.records(docs) {
		fields, ys := plot.Map(), plot.Get("y_values_50").Array()
		for i, x := range fields["x_values"].Array() {
			if c.err != nil {
				break
			}
			fields["x_value"], fields["y_value_50"] = x, gjson.Result{}
			if i < len(ys) {
				fields["y_value_50"] = ys[i]
			}
			ligerPoint(func(name string) string { return fields[name].String() }).record(c, decimalPoint)
		}
	}
}

func isLigerTable(t *table) bool {
	return t.column("kernel_provider") >= 0 && t.column("y_value_50") >= 0
}

func isLigerCSV(in *input) bool {
	return containsAny(in.text, "_50", " 50") && slices.ContainsFunc(in.tables(), isLigerTable)
}

func readLigerCSV(c *collector, in *input) {
	for _, t := range in.tables() {
		if !isLigerTable(t) {
			continue
		}
		c.stop(t.err)
		// The file keeps the results of earlier runs, so the newest row counts.
		var order []string
		newest, columns := map[string]ligerPoint{}, map[string]int{}
		for cells := range t.rows() {
			p := ligerPoint(func(name string) string {
				if _, ok := columns[name]; !ok {
					columns[name] = t.column(name)
				}
				return field(cells, columns[name])
			})
			id := strings.Join([]string{p.name(), p("metric_name"), p("gpu_name")}, "\n")
			if old := newest[id]; old == nil {
				order = append(order, id)
				if !c.admit(len(order)-1, "") {
					return
				}
			} else if old("timestamp") > p("timestamp") {
				continue
			}
			newest[id] = p
		}
		style := t.style(t.column("y_value_50"))
		for _, id := range order {
			newest[id].record(c, style)
		}
	}
}
