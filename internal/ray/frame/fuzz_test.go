package frame

import (
	"bytes"
	"compress/gzip"
	"crypto/ed25519"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"
)

// A noisyLog adds text after each write, as the code under test could.
type noisyLog struct {
	bytes.Buffer
	noise []byte
}

func (l *noisyLog) Write(p []byte) (int, error) {
	l.Buffer.Write(p)
	l.Buffer.Write(l.noise)
	return len(p), nil
}

// Whatever else is in the log, and wherever a poll cuts it, each event arrives
// once and the result arrives whole.
func FuzzRoundTrip(f *testing.F) {
	fixture, err := os.ReadFile("testdata/v1.txt") // another worker's frames, for the same job
	if err != nil {
		f.Fatal(err)
	}
	f.Add([]byte("event"), []byte("result"), fixture, uint(200))
	f.Add([]byte{}, []byte("\xff\n"), []byte(marker+"x 1 end null"), uint(1))
	f.Add([]byte(marker), []byte{}, []byte("\r\x00 no end of line"), uint(300))
	f.Fuzz(func(t *testing.T, event, result, noise []byte, cut uint) {
		log := &noisyLog{noise: noise}
		w, err := NewWriter(log, "job")
		if err != nil {
			t.Fatal(err)
		}
		var want []string
		for _, v := range []any{event, "last"} {
			if w.Event(v) == nil { // or else it is too long
				text, _ := json.Marshal(v)
				want = append(want, string(text))
			}
		}
		if err := w.Result(result); err != nil {
			t.Fatal(err)
		}

		text := log.String()
		r, events := follow(t, text[:cut%uint(len(text))], text, text)
		if !slices.Equal(events, want) {
			t.Errorf("the events are %.80q, want %.80q", events, want)
		}
		var got []byte
		if err := r.Result(&got); !r.Done() || err != nil || !bytes.Equal(got, result) {
			t.Errorf("done is %v, and the result is %.80q, %v", r.Done(), got, err)
		}
	})
}

// Frames that are rightly signed, and hold anything at all, cost memory in
// proportion to the log. Nothing is taken from them after the end.
func FuzzSignedFrames(f *testing.F) {
	var zipped bytes.Buffer
	zipper := gzip.NewWriter(&zipped)
	fmt.Fprint(zipper, `{"a": [1]}`)
	zipper.Close()
	f.Add(fmt.Sprintf("1 event {}\n2 part %q\n3 end null\n4 event 1", base64.StdEncoding.EncodeToString(zipped.Bytes())))
	f.Add("1 part 7\n2 end null")
	f.Add("1 end \n1 event 1\n0 key \"\"")
	f.Add("-1 event 1\n+1 other x\n99999999999999999999 event 1\n3 event 1")
	f.Fuzz(func(t *testing.T, bodies string) {
		var log bytes.Buffer
		w, err := NewWriter(&log, "job")
		if err != nil {
			t.Fatal(err)
		}
		for body := range strings.SplitSeq(bodies, "\n") {
			signature := ed25519.Sign(w.key, signed("job", []byte(body)))
			fmt.Fprintf(&log, "%s%s %s\n", marker, base64.RawStdEncoding.EncodeToString(signature), body)
		}
		var r *Reader
		r = NewReader("job", func(json.RawMessage) {
			if r.Done() {
				t.Error("an event came after the end")
			}
		})

		limit := uint64(1<<20 + 32*log.Len())
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_ = r.Scan(&log)
		runtime.ReadMemStats(&after)
		if used := after.TotalAlloc - before.TotalAlloc; used > limit {
			t.Errorf("reading allocated %d bytes, over %d", used, limit)
		}
		if !r.Started() {
			t.Error("the first frame was not taken")
		}
		var result json.RawMessage
		if r.Done() && r.Result(&result) == nil && !json.Valid(result) {
			t.Errorf("the result is %q", result)
		}
	})
}
