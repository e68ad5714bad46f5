package mcp

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/org/magpie-action/internal/plain"
)

// maxResultBytes is about 8,000 tokens.
const maxResultBytes = 24_000

// fit returns a result's fields as JSON of at most maxResultBytes. It tries ever
// lower limits on strings and lists, and says under "truncated" what it cut. The
// paths that lead to the whole report are never cut.
func fit(fields object) json.RawMessage {
	text := encode(fields)
	for _, t := range []trimmer{{100, 4000, nil}, {50, 1500, nil}, {25, 600, nil}, {20, 200, nil}, {10, 200, nil}, {4, 200, nil}, {1, 200, nil}, {0, 200, nil}} {
		if len(text) <= maxResultBytes {
			break
		}
		trimmed := object{}
		for key, value := range fields {
			if key != "report_file" && key != "workspace_dir" {
				value = t.trim(key, value)
			}
			trimmed[key] = value
		}
		slices.Sort(t.notes)
		notes := slices.Compact(t.notes)
		trimmed["truncated"] = notes[:min(len(notes), 20)]
		text = encode(trimmed)
	}
	return text
}

func encode(v any) []byte {
	var b bytes.Buffer
	out := json.NewEncoder(&b)
	out.SetEscapeHTML(false) // kernels' names are full of < and >
	_ = out.Encode(v)
	return bytes.TrimSpace(b.Bytes())
}

// A trimmer cuts the strings, lists and objects in a decoded JSON value.
type trimmer struct {
	maxItems int      // in a list
	maxBytes int      // in a string
	notes    []string // what was cut, by its path
}

// minKeys is above the number of fields of any record, so that only tables such
// as a profiler's metrics lose keys.
const minKeys = 40

func (t *trimmer) trim(path string, v any) any {
	note := func(format string, args ...any) {
		t.notes = append(t.notes, plain.Truncate(path, 100)+": "+fmt.Sprintf(format, args...))
	}
	switch v := v.(type) {
	case string:
		if len(v) > t.maxBytes {
			// A log says most at its end, and a name or an error at its start.
			note("the middle is cut")
			return plain.Truncate(v, t.maxBytes/2) + plain.Tail(v, t.maxBytes/2)
		}
	case []any:
		// Unless lists are emptied, two items stay, so that an interval is whole.
		kept := make([]any, min(len(v), max(t.maxItems, 2*min(t.maxItems, 1))))
		for i := range kept {
			kept[i] = t.trim(path+"[]", v[i])
		}
		if len(kept) < len(v) {
			note("the first %d of %d", len(kept), len(v))
		}
		return kept
	case object:
		keys := slices.Sorted(maps.Keys(v))
		kept := object{}
		for _, key := range keys[:min(len(keys), max(t.maxItems, minKeys))] {
			kept[plain.Truncate(key, 200)] = t.trim(path+"."+key, v[key])
		}
		if len(kept) < len(v) {
			note("%d keys of %d", len(kept), len(v))
		}
		return kept
	}
	return v
}
