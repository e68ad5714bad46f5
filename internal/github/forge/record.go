package forge

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/org/magpie-action/report"
)

const (
	recordStart = "<!-- magpie-record:v1 "
	recordEnd   = " -->"
	maxRecord   = 16 << 20 // once unpacked
	keySize     = 8
)

// A record is what a run leaves for later runs on the same commit. It is hidden
// in the text of the check run, which people cannot edit and a push leaves behind.
type record struct {
	// Ran means that the commit's code was run.
	Ran bool `json:"ran,omitempty"`
	// Open holds the regressions that block.
	Open     keys    `json:"open,omitempty"`
	Accepted []grant `json:"accepted,omitempty"`
	// Report, where it fits, lets Open be accepted without measuring again.
	Report *report.Report `json:"report,omitempty"`
	// Overflow means that not even the keys fitted, which takes about 6,000.
	Overflow bool `json:"overflow,omitempty"`
}

// A grant is an acceptance and the cases that it covers.
type grant struct {
	report.Acceptance
	Cases keys `json:"cases"`
}

// keys holds the keys of cases end to end. Their names would not fit.
type keys []byte

type key [keySize]byte

func keyOf(c *report.Case) key {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q%q%q%q", c.Target, c.Kernel, c.Name, c.Metric))
	return key(sum[:keySize])
}

func newRecord(rep *report.Report) *record {
	r := &record{Ran: len(rep.Nodes) > 0}
	for i := range rep.Cases {
		c := &rep.Cases[i]
		k := keyOf(c)
		if open(c) {
			r.Open = append(r.Open, k[:]...)
		}
		if c.Accepted == nil {
			continue
		}
		at := slices.IndexFunc(r.Accepted, func(g grant) bool { return g.Acceptance == *c.Accepted })
		if at < 0 {
			at, r.Accepted = len(r.Accepted), append(r.Accepted, grant{Acceptance: *c.Accepted})
		}
		r.Accepted[at].Cases = append(r.Accepted[at].Cases, k[:]...)
	}
	if len(r.Open) > 0 {
		slim := *rep
		slim.Cases = slices.Clone(rep.Cases)
		for i := range slim.Cases {
			slim.Cases[i].Samples = nil
		}
		r.Report = &slim
	}
	return r
}

// encode returns as much of the record as fits in a check's text.
func (r *record) encode() string {
	for _, part := range []*record{r, {Ran: r.Ran, Open: r.Open, Accepted: r.Accepted}} {
		if text, ok := part.pack(); ok {
			return text
		}
	}
	text, _ := (&record{Ran: r.Ran, Overflow: true}).pack()
	return text
}

func (r *record) pack() (text string, fits bool) {
	data, err := json.Marshal(r)
	if err != nil || len(data) > maxRecord {
		return "", false
	}
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = w.Write(data) // a buffer takes everything
	_ = w.Close()
	text = recordStart + base64.StdEncoding.EncodeToString(packed.Bytes()) + recordEnd
	return text, len(text) <= maxText
}

// decodeRecord returns nil for text that is not a record of this version.
func decodeRecord(text string) *record {
	encoded, ok := strings.CutPrefix(strings.TrimSuffix(strings.TrimSpace(text), recordEnd), recordStart)
	if !ok {
		return nil
	}
	unpacked, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, strings.NewReader(encoded)))
	if err != nil {
		return nil
	}
	var r record
	if json.NewDecoder(io.LimitReader(unpacked, maxRecord)).Decode(&r) != nil {
		return nil
	}
	return &r
}
