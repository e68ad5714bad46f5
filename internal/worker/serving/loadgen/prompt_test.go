package loadgen

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/tidwall/gjson"
	"gonum.org/v1/gonum/stat"

	"github.com/org/magpie-action/internal/config"
	"github.com/org/magpie-action/internal/testkit/servetest"
)

func TestRequestBodies(t *testing.T) {
	const common = `"model": "a\"b", "stream": true, "stream_options": {"include_usage": true}, "ignore_eos": true, "temperature": 0, "max_tokens": 7, `
	for _, c := range []struct {
		endpoint   string
		text       bool
		path, want string
	}{
		{"", false, "prompt", `"prompt": %s`},
		{"", true, "prompt", `"prompt": %s`},
		{"/v1/chat/completions", false, "messages.0.content", `"messages": [{"role": "user", "content": %s}]`},
	} {
		w := Workload{Model: `a"b`, Load: config.Load{Endpoint: c.endpoint, Text: c.text, InputLen: 5000, OutputLen: 7, RangeRatio: 1}}
		body := newScript(w).request(timed, 0).body
		prompt := gjson.GetBytes(body, c.path)
		var got, want any
		if err := json.Unmarshal(body, &got); err != nil {
			t.Fatal(err)
		}
		_ = json.Unmarshal(fmt.Appendf(nil, "{"+common+c.want+"}", prompt.Raw), &want)
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("the body (-want +got):\n%s", diff)
		}
		length := len(strings.Split(prompt.Str, " "))
		if !w.words() {
			length = len(prompt.Array())
			if slices.ContainsFunc(prompt.Array(), func(id gjson.Result) bool { return id.Int() < 1000 || id.Int() >= 30_000 }) {
				t.Error("an id is out of range")
			}
		}
		if length != 5000 {
			t.Errorf("the prompt has %d tokens", length)
		}
	}
}

func TestSeedDecidesWhatTheServerGets(t *testing.T) {
	for _, text := range []bool{false, true} {
		// prompts returns those of warm-up and the timed ones, each as sorted lists of tokens.
		prompts := func(seed uint64, concurrency int) (warm, rest [][]string) {
			var log strings.Builder
			stub := &servetest.Server{Prompts: &log}
			w := small(t, stub)
			w.Seed, w.Text, w.Concurrency, w.Warmups, w.Prompts, w.RangeRatio = seed, text, concurrency, 40, 200, 0.5
			mustPass(t, w)
			stub.Counts() // takes the lock under which the log was written
			var all [][]string
			for line := range strings.Lines(log.String()) {
				all = append(all, strings.FieldsFunc(line, func(r rune) bool { return strings.ContainsRune("[], \"\n", r) }))
			}
			slices.SortFunc(all[:40], slices.Compare)
			slices.SortFunc(all[40:], slices.Compare)
			return all[:40], all[40:]
		}
		share := func(a, b [][]string, tokens int) bool {
			return slices.ContainsFunc(a, func(x []string) bool {
				return slices.ContainsFunc(b, func(y []string) bool { return slices.Equal(x[:tokens], y[:tokens]) })
			})
		}
		warm, first := prompts(1, 1)
		if _, again := prompts(1, 8); !cmp.Equal(first, again) {
			t.Error("one seed gave different prompts")
		}
		if share(warm, first, 1) {
			t.Error("a timed prompt begins as one of warm-up does")
		}
		if share(first[:100], first[100:], 1) {
			t.Error("two timed prompts begin alike")
		}
		if _, next := prompts(2, 8); share(first, next, 4) {
			t.Error("the prompts of two seeds begin alike")
		}
	}
}

func TestRangeRatioIsInferenceXs(t *testing.T) {
	for ratio, want := range map[float64][4]int{1: {10, 10, 25, 25}, 0.8: {8, 10, 20, 25}, 0.5: {5, 10, 12, 25}, 0: {1, 10, 1, 25}} {
		s := newScript(Workload{Load: config.Load{InputLen: 10, OutputLen: 25, RangeRatio: ratio}})
		var inputs, outputs []int
		for i := range 500 {
			r := s.request(timed, i)
			inputs, outputs = append(inputs, r.input), append(outputs, r.output)
		}
		if got := [4]int{slices.Min(inputs), slices.Max(inputs), slices.Min(outputs), slices.Max(outputs)}; got != want {
			t.Errorf("at %v the lengths span %v, want %v", ratio, got, want)
		}
	}
}

func TestArrivalsArePoisson(t *testing.T) {
	due := newScript(Workload{Load: config.Load{Prompts: 10_000, Rate: 50}}).arrivals()
	var gaps []float64
	for i := range due[1:] {
		gaps = append(gaps, (due[i+1] - due[i]).Seconds())
	}
	// An exponential's deviation is its mean.
	if mean, std := stat.MeanStdDev(gaps, nil); due[len(due)-1] != 200*time.Second || math.Abs(std/mean-1) > 0.05 || slices.Min(gaps) < 0 {
		t.Errorf("the last is due at %v, and gaps are %v ± %v", due[len(due)-1], mean, std)
	}
}
