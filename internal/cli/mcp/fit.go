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

// fit returns a result as JSON of at most maxResultBytes. It shortens the longest
// strings and lists first, and says under "truncated" which it was.
func fit(result object) json.RawMessage {
	text := encode(result)
	for _, t := range []trimmer{{100, 4000, nil}, {50, 1500, nil}, {25, 600, nil}, {20, 200, nil}, {10, 200, nil}, {4, 200, nil}, {1, 200, nil}, {0, 200, nil}} {
		if len(text) <= maxResultBytes {
			break
		}
		trimmed := object{}
		for key, value := range result {
			if trimmed[key] = value; key != "report_file" && key != "workspace_dir" {
				trimmed[key] = t.trim(key, value)
			}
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

type trimmer struct {
	items, letters int // the most in a list, and in a string
	notes          []string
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
		if len(v) > t.letters {
			// A log says most at its end, and a name or an error at its start.
			note("the middle is cut")
			return plain.Truncate(v, t.letters/2) + plain.Tail(v, t.letters/2)
		}
	case []any:
		// An interval is a list too.
		kept := make([]any, min(len(v), max(t.items, 2*min(t.items, 1))))
		for i := range kept {
			kept[i] = t.trim(path+"[]", v[i])
		}
		if len(kept) < len(v) {
			note("the first %d of %d", len(kept), len(v))
		}
		return kept
	case object:
		keys, kept := slices.Sorted(maps.Keys(v)), object{}
		for _, key := range keys[:min(len(keys), max(t.items, minKeys))] {
			kept[plain.Truncate(key, 200)] = t.trim(path+"."+key, v[key])
		}
		if len(kept) < len(v) {
			note("%d keys of %d", len(kept), len(v))
		}
		return kept
	}
	return v
}
