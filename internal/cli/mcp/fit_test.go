package mcp

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
)

func TestFit(t *testing.T) {
	metrics, rows := object{}, []any{}
	for i := range 2000 {
		metrics[fmt.Sprint("metric", i)] = object{"value": i, "unit": "%"}
		rows = append(rows, object{"name": strings.Repeat("é", 3000), "interval": []any{1, 2}})
	}
	text := string(fit(object{"verdict": "pass", "summary": metrics, "rows": rows, "log": "first" + strings.Repeat("x", 1<<20) + "last"}))
	get := func(path string) string { return gjson.Get(text, path).String() }
	if len(text) > maxResultBytes || get("verdict") != "pass" || get("rows.0.interval") != "[1,2]" ||
		!strings.HasPrefix(get("log"), "first") || !strings.HasSuffix(get("log"), "last") || get("truncated.#") != "4" {
		t.Errorf("got %d bytes: %s", len(text), text)
	}
}
