package forge

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"os"
	"regexp"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/org/magpie-action/report"
)

// hidden matches one HTML comment that nothing in it can end early.
var hidden = regexp.MustCompile(`\A<!-- magpie-record:v2 [A-Za-z0-9+/=]+ -->\z`)

// FuzzRecord reads its input both as a check's text and, since few changes to
// that would still unpack, as what the text holds.
func FuzzRecord(f *testing.F) {
	stored, err := os.ReadFile("testdata/record-v2.txt")
	if err != nil {
		f.Fatal(err)
	}
	unpacked, err := json.Marshal(decodeRecord(string(stored)))
	if err != nil {
		f.Fatal(err)
	}
	f.Add(stored)
	f.Add(stored[:len(stored)/2])
	f.Add(unpacked)
	f.Add([]byte(`{"overflow": true, "open": "AAEC", "accepted": [{"by": "-->", "cases": "AAECAwQFBgcICQ=="}, null]}`))
	w := gzip.NewWriter(nil)
	f.Fuzz(func(t *testing.T, data []byte) {
		var packed bytes.Buffer
		w.Reset(&packed)
		_, _ = w.Write(data)
		must(t, w.Close())
		for _, text := range []string{string(data), recordStart + base64.StdEncoding.EncodeToString(packed.Bytes()) + recordEnd} {
			if r := decodeRecord(text); r != nil {
				checkRecord(t, r)
				(&upgrader{seen: map[keyV1]bool{}}).upgrade(r)
				checkRecord(t, r)
			}
		}
	})
}

// checkRecord wants r to accept no case that it does not list, and to keep its
// acceptances when it is stored again.
func checkRecord(t *testing.T, r *record) {
	t.Helper()
	h := historyOf(r)
	for k := range h.accepted {
		listed := false
		for _, g := range r.Accepted {
			listed = listed || bytes.Contains(g.Cases, k[:])
		}
		if !listed {
			t.Errorf("no grant lists the accepted key %x", k)
		}
	}
	if r.Report != nil {
		h.Apply(r.Report)
	}
	text := r.encode()
	again := decodeRecord(text)
	if again == nil || len(text) > maxText || !hidden.MatchString(text) || again.Ran != r.Ran {
		t.Fatalf("%+v is stored as %q", r, text)
	}
	if diff := cmp.Diff(h.accepted, historyOf(again).accepted); !again.Overflow && (diff != "" || !bytes.Equal(r.Open, again.Open)) {
		t.Errorf("%+v reads again as %+v", r, again)
	}
}

func historyOf(r *record) *History {
	h := &History{accepted: map[key]*report.Acceptance{}}
	for _, g := range r.Accepted {
		h.add(g)
	}
	return h
}

// An acceptance that has been through a check's text covers its own case, and no
// case whose names differ, however they split.
func FuzzAcceptance(f *testing.F) {
	f.Add("gemm", "N=8", "gemm", "N=16", "the old kernel was wrong")
	f.Add("a/b", "c", "a", "b/c", "--> <b>")
	f.Add(`a""b`, "", "a", `b""`, "\x00\n")
	f.Add("k", "\xff", "k", "\xfe", "x")
	f.Fuzz(func(t *testing.T, kernel, name, otherKernel, otherName, reason string) {
		if len(reason) > 4000 {
			t.Skip("a command is shorter")
		}
		granted := report.Acceptance{By: "maintainer", Reason: string([]rune(reason))}
		first := &report.Report{Cases: []report.Case{{Kernel: kernel, Name: name, Verdict: report.Regression, Accepted: &granted}}}
		next := &report.Report{Cases: []report.Case{
			{Kernel: kernel, Name: name, Verdict: report.Regression},
			{Kernel: otherKernel, Name: otherName, Verdict: report.Regression},
		}}
		historyOf(decodeRecord(newRecord(first).encode())).Apply(next)
		if got := next.Cases[0].Accepted; got == nil || got.By != granted.By || got.Reason != granted.Reason {
			t.Errorf("the accepted case has %v", got)
		}
		if same := kernel == otherKernel && name == otherName; next.Blocked == same {
			t.Errorf("blocked is %v, and the other case has %v", next.Blocked, next.Cases[1].Accepted)
		}
	})
}
