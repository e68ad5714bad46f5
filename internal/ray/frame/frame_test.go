package frame

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"errors"
	"os"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

// stream returns the log of a job with two events and a result.
func stream(t *testing.T, job string, result any) string {
	t.Helper()
	var log bytes.Buffer
	w, err := NewWriter(&log, job)
	if err := errors.Join(err, w.Event("one\r\n\xff"), w.Event("two"), w.Result(result)); err != nil {
		t.Fatal(err)
	}
	return log.String()
}

func follow(t *testing.T, logs ...string) (r *Reader, events []string) {
	t.Helper()
	r = NewReader("job", func(data json.RawMessage) { events = append(events, string(data)) })
	for _, log := range logs {
		if err := r.Scan(strings.NewReader(log)); err != nil {
			t.Fatal(err)
		}
	}
	return r, events
}

func wantResult(t *testing.T, r *Reader, want string) {
	t.Helper()
	var got string
	if err := r.Result(&got); !r.Done() || err != nil || got != want {
		t.Errorf("done is %v, and the result is %.20q, %v; want %.20q", r.Done(), got, err, want)
	}
}

func TestLargeResultInAGrowingLog(t *testing.T) {
	var result strings.Builder
	for result.Len() < 5*partSize {
		result.WriteString(rand.Text())
	}
	log := stream(t, "job", result.String())
	if !utf8.ValidString(log) || strings.Contains(log, "\r") {
		t.Error("Ray's log route would not pass this log")
	}
	var prefixes []string
	for n := 1; n < len(log); n += 1 + n/3 {
		prefixes = append(prefixes, log[:n])
	}
	if r, _ := follow(t, log[:len(log)-1]); r.Done() {
		t.Error("done before the last line was complete")
	}
	r, events := follow(t, append(prefixes, log)...)
	if len(events) != 2 || events[1] != `"two"` {
		t.Errorf("events are %q", events)
	}
	wantResult(t, r, result.String())
}

func TestNoiseAndForgeriesAreSkipped(t *testing.T) {
	genuine, forged := strings.SplitAfter(stream(t, "job", "true"), "\n"), stream(t, "job", "false")
	log := stream(t, "another job", "false") + marker + "x 0 key \"c2hvcnQ=\"\n" + genuine[0] + genuine[1]
	for _, line := range genuine[2:] {
		if line == "\n" { // the start of a write
			log += forged + strings.Replace(genuine[5], "two", "2", 1) + marker + "\n" + strings.Repeat("\xff", 3*maxLine)
		}
		log += line
	}
	r, events := follow(t, log)
	if len(events) != 2 || events[1] != `"two"` {
		t.Errorf("events are %q", events)
	}
	wantResult(t, r, "true")
}

func TestGap(t *testing.T) {
	lines := strings.SplitAfter(stream(t, "job", "result"), "\n")
	r, _ := follow(t, lines[1])
	if err := r.Scan(strings.NewReader(lines[5])); !errors.Is(err, ErrGap) {
		t.Fatalf("got %v for a tail that skips a frame", err)
	}
	if err := r.Scan(strings.NewReader(strings.Join(lines, ""))); err != nil {
		t.Fatal(err)
	}
	wantResult(t, r, "result")
}

func TestOverlongEventLeavesNoGap(t *testing.T) {
	var log bytes.Buffer
	w, _ := NewWriter(&log, "job")
	if w.Event(strings.Repeat("x", maxLine)) == nil || w.Event("fits") != nil {
		t.Fatal("want only the long event refused")
	}
	if _, events := follow(t, log.String()); !slices.Equal(events, []string{`"fits"`}) {
		t.Errorf("events are %.40q", events)
	}
}

// A job's log outlives the release that wrote it.
func TestReadsVersion1(t *testing.T) {
	log, err := os.ReadFile("testdata/v1.txt")
	if err != nil {
		t.Fatal(err)
	}
	r, _ := follow(t, string(log))
	wantResult(t, r, "result")
}
