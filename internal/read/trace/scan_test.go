package trace

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.nofailfile", "true")
	m.Run()
}

func anyJSON(depth int) *rapid.Generator[any] {
	choices := []*rapid.Generator[any]{rapid.StringOf(rapid.RuneFrom([]rune(`"\{}[],: é` + "\n"))).AsAny(), rapid.Float64().AsAny(), rapid.Bool().AsAny()}
	if depth > 0 {
		choices = append(choices, rapid.SliceOfN(anyJSON(depth-1), 0, 3).AsAny(), rapid.MapOfN(rapid.String(), anyJSON(depth-1), 0, 3).AsAny())
	}
	return rapid.OneOf(choices...)
}

// What encoding/json writes is read back, wherever the window's edges fall, and
// no part of it passes for the whole.
func TestScanAgreesWithJSON(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		events, want := []any{}, []string{}
		for range rapid.IntRange(0, 5).Draw(t, "events") {
			name, dur := rapid.String().Draw(t, "name"), rapid.Float64Range(0, 1e9).Draw(t, "dur")
			events = append(events, map[string]any{"name": name, "dur": dur, "args": anyJSON(2).Draw(t, "args"), "z": map[string]any{"name": "inner"}})
			want = append(want, fmt.Sprint(name, dur))
		}
		text := must(json.MarshalIndent(map[string]any{"a": anyJSON(2).Draw(t, "a"), "traceEvents": events, "z": anyJSON(2).Draw(t, "z")}, "", " "))
		got := []string{}
		s := scanner{onEvent: func(e *event) error {
			dur, _ := e.duration()
			got = append(got, fmt.Sprint(string(unquote(e.name)), dur))
			return nil
		}}
		window := rapid.IntRange(1, 200).Draw(t, "window")
		if err := s.scan(bytes.NewReader(text), window); err != nil || fmt.Sprintf("%q", got) != fmt.Sprintf("%q", want) {
			t.Fatalf("got %q and %v, want %q", got, err, want)
		}
		cut := rapid.IntRange(1, len(text)-1).Draw(t, "cut")
		if err := s.scan(bytes.NewReader(text[:cut]), window); err == nil || !strings.Contains(err.Error(), "cut short") {
			t.Fatalf("%s gives %v", text[:cut], err)
		}
	})
}

func FuzzScan(f *testing.F) {
	f.Add(must(os.ReadFile("testdata/gpu.json")))
	f.Fuzz(func(t *testing.T, text []byte) {
		s := scanner{onEvent: func(e *event) error {
			appendShape(nil, e.dims)
			window{1, 2}.appendCut(nil, e)
			return nil
		}}
		if narrow, wide := s.scan(bytes.NewReader(text), 1), s.scan(bytes.NewReader(text), 1<<16); (narrow == nil) != (wide == nil) {
			t.Errorf("a narrow window gives %v, and a wide one %v", narrow, wide)
		}
	})
}

func TestShapesOutliveAFullJoin(t *testing.T) {
	var b strings.Builder
	for id := 1; id <= 1000; id++ {
		fmt.Fprintf(&b, `{"cat": "cpu_op", "args": {"External id": %d, "Input Dims": [[%[1]d]]}},`, id)
	}
	for id := 1; id <= 1000; id += 10 {
		fmt.Fprintf(&b, `{"cat": "kernel", "name": "often", "dur": 1, "args": {"External id": %d}},`, id)
	}
	b.WriteString(`{"cat": "kernel", "name": "last", "dur": 1, "args": {"External id": 1000}}`)
	r := newReader(DefaultOptions())
	r.shapes.room = 64
	got := must(r.read(t.Context(), filepath.Join(folder(t, map[string]string{"t.json": "[" + b.String() + "]"}), "t.json"))).top(2)
	same(t, 100, got[0].Calls)
	same(t, "[1]; [11]; [21]; [31]; [41]; [51]; [61]; [71]; [81]; [91]", got[0].Shapes)
	same(t, "[1000]", got[1].Shapes)
	same(t, 33, len(r.shapes.operators))
}
