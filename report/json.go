package report

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// WriteJSON writes the whole report, in the order of its cases and with full
// precision. It holds one case in memory at a time. A value that JSON cannot
// express, such as NaN, is left out.
func (r *Report) WriteJSON(w io.Writer) error {
	frame := *r
	frame.SchemaVersion, frame.Cases = SchemaVersion, []Case{}
	frame.Calibrations = slices.Clone(r.Calibrations)
	for i := range frame.Calibrations {
		c := &frame.Calibrations[i]
		c.PinnedNoise, c.Resolves = finite(c.PinnedNoise), finite(c.Resolves)
	}
	text, err := indented(&frame, "")
	if err != nil {
		return fmt.Errorf("encoding the report: %w", err)
	}
	// No string holds a raw newline, so this is found only at the field itself.
	const opening = "\n  \"cases\": ["
	before, after, _ := bytes.Cut(text, []byte(opening))
	out := bufio.NewWriterSize(w, 64<<10) // keeps its first error for Flush
	fmt.Fprintf(out, "%s%s", before, opening)
	separator, closing := "", ""
	for _, c := range r.Cases {
		text, err := caseJSON(c)
		if err != nil {
			return fmt.Errorf("encoding case %q: %w", c.ID(), err)
		}
		fmt.Fprintf(out, "%s\n%s%s", separator, caseIndent, text)
		separator, closing = ",", "\n  "
	}
	fmt.Fprintf(out, "%s%s\n", closing, after)
	return out.Flush()
}

const caseIndent = "    "

// caseJSON puts each field on a line, the interval and the samples too.
func caseJSON(c Case) ([]byte, error) {
	broken := func(pair [2]float64) bool { return !isFinite(pair[0]) || !isFinite(pair[1]) }
	c.Base, c.Head, c.Change = finite(c.Base), finite(c.Head), finite(c.Change)
	if c.Interval != nil && broken(*c.Interval) {
		c.Interval = nil
	}
	c.Others = slices.DeleteFunc(slices.Clone(c.Others), func(m Metric) bool { return broken([2]float64{m.Base, m.Head}) })
	samples := slices.DeleteFunc(slices.Clone(c.Samples), broken)
	c.Samples = nil
	text, err := indented(&c, caseIndent)
	if err != nil {
		return nil, err
	}
	const field, interval = "\n" + caseIndent + "  ", `"interval": [`
	if before, rest, ok := bytes.Cut(text, []byte(field+interval)); ok {
		bounds, after, _ := bytes.Cut(rest, []byte("]"))
		text = fmt.Appendf(nil, "%s%s%s]%s", before, field+interval, bytes.Join(bytes.Fields(bounds), []byte(" ")), after)
	}
	if len(samples) == 0 {
		return text, nil
	}
	const end = "\n" + caseIndent + "}"
	compact, err := json.Marshal(samples)
	return slices.Concat(bytes.TrimSuffix(text, []byte(end)), []byte(","+field+`"samples": `), compact, []byte(end)), err
}

func indented(v any, prefix string) ([]byte, error) {
	var b bytes.Buffer
	enc := json.NewEncoder(&b)
	enc.SetEscapeHTML(false) // the names of templates are full of < and >
	enc.SetIndent(prefix, "  ")
	err := enc.Encode(v)
	return escapeLive(bytes.TrimSuffix(b.Bytes(), []byte("\n"))), err
}

// escapeLive escapes what JSON allows in a string but a terminal or a workflow's
// log would act on. The strings decode as they were.
func escapeLive(text []byte) []byte {
	out := make([]byte, 0, len(text))
	for _, r := range string(text) {
		if r <= '~' || !unicode.In(r, unicode.Cc, unicode.Cf) {
			out = utf8.AppendRune(out, r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			out = fmt.Appendf(out, `\u%04x`, unit)
		}
	}
	return bytes.ReplaceAll(out, []byte("##["), []byte(`#\u0023[`))
}

// maxJSON is over twenty times the size of 5,000 cases of 200 pairs.
const maxJSON = 1 << 30

// Read reads what [Report.WriteJSON] wrote, up to 1 GiB. It ignores fields that
// it does not know, and refuses a newer [SchemaVersion].
func Read(r io.Reader) (*Report, error) {
	limited := &io.LimitedReader{R: r, N: maxJSON}
	dec := json.NewDecoder(limited)
	var report Report
	err := dec.Decode(&report)
	switch {
	// A newer version may well have fields that do not decode.
	case report.SchemaVersion > SchemaVersion:
		return nil, fmt.Errorf("the report has schema_version %d, and this magpie reads up to %d: upgrade magpie", report.SchemaVersion, SchemaVersion)
	case limited.N == 0:
		return nil, errors.New("the report is over the limit of 1 GiB")
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return nil, errors.New("the report is empty or cut short")
	case err != nil:
		return nil, fmt.Errorf("reading the report: %w", err)
	case report.SchemaVersion < 1:
		return nil, errors.New("not a magpie report: it has no schema_version")
	}
	if _, err := dec.Token(); !errors.Is(err, io.EOF) {
		return nil, errors.New("the report has more text after its end")
	}
	return &report, nil
}
