// Package frame carries a worker's messages through a job's log, which Ray and
// the code under test can write to as well.
//
// A frame is one line of UTF-8 text:
//
//	@magpie1 SIGNATURE NUMBER KIND JSON
//
// Frames are numbered from zero. The first holds a public key, and is written
// before any other code runs. The private key exists only in the worker's
// memory and signs every frame, so a line that merely looks like one is skipped
// with all the other noise.
package frame

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"crypto/ed25519"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"sync"
)

// marker starts every frame, and holds the format's version.
const marker = "@magpie1 "

const (
	kindKey   = "key"
	kindEvent = "event"
	kindPart  = "part" // of the gzipped result
	kindEnd   = "end"
)

const (
	// maxLine keeps a frame within what Ray's log routes pass whole.
	maxLine  = 60_000
	partSize = 42_000 // in base64, with its header, under maxLine
	// maxResult bounds the JSON of a result, and so the reader's memory.
	maxResult = 256 << 20
)

// A Writer writes the frames of one job. It is safe for concurrent use.
type Writer struct {
	mu   sync.Mutex
	out  io.Writer
	job  string
	key  ed25519.PrivateKey
	next int
}

// NewWriter writes the first frame of the named job.
func NewWriter(out io.Writer, job string) (*Writer, error) {
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, err
	}
	w := &Writer{out: out, job: job, key: private}
	return w, w.write(kindKey, public)
}

// Event writes v, whose JSON must fit on one line.
func (w *Writer) Event(v any) error { return w.write(kindEvent, v) }

// Result writes v, which may be large, and ends the stream.
func (w *Writer) Result(v any) error {
	var buf bytes.Buffer
	zipper := gzip.NewWriter(&buf)
	if err := errors.Join(json.NewEncoder(zipper).Encode(v), zipper.Close()); err != nil {
		return err
	}
	for part := range slices.Chunk(buf.Bytes(), partSize) {
		if err := w.write(kindPart, part); err != nil {
			return err
		}
	}
	return w.write(kindEnd, nil)
}

func (w *Writer) write(kind string, v any) error {
	payload, err := json.Marshal(v)
	if err != nil {
		return err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	body := fmt.Appendf(nil, "%d %s %s", w.next, kind, payload)
	signature := base64.RawStdEncoding.EncodeToString(ed25519.Sign(w.key, signed(w.job, body)))
	line := fmt.Appendf(nil, "%s%s %s\n", marker, signature, body)
	if len(line) > maxLine {
		return fmt.Errorf("a message of %d bytes is over the limit of %d", len(line), maxLine)
	}
	w.next++
	// The newline ends whatever somebody else left unfinished.
	_, err = w.out.Write(append([]byte{'\n'}, line...))
	return err
}

// signed binds a frame to its job, so that another job's log proves nothing.
func signed(job string, body []byte) []byte { return slices.Concat([]byte(job), []byte{0}, body) }

// ErrGap means that the text began after the next frame.
var ErrGap = errors.New("part of the job's log is missing")

// A Reader follows one job's log. It takes each frame once, however often it is
// shown the same text.
type Reader struct {
	job    string
	event  func(json.RawMessage)
	key    ed25519.PublicKey
	next   int
	result []byte
	done   bool
}

// NewReader returns a reader that calls event with the JSON of each event.
func NewReader(job string, event func(json.RawMessage)) *Reader {
	return &Reader{job: job, event: event}
}

// Started reports whether the worker has been heard from.
func (r *Reader) Started() bool { return r.key != nil }

// Done reports whether the whole result has arrived.
func (r *Reader) Done() bool { return r.done }

// Scan takes the new frames from a log. Until the reader has started, it must
// be shown the log from its beginning; after that the last lines will do.
func (r *Reader) Scan(log io.Reader) error {
	lines := bufio.NewReaderSize(log, maxLine)
	for !r.done {
		line, err := lines.ReadSlice('\n')
		switch {
		case errors.Is(err, bufio.ErrBufferFull):
		case errors.Is(err, io.EOF):
			return nil // a last line with no end is still being written
		case err != nil:
			return err
		default:
			if err := r.take(line[:len(line)-1]); err != nil {
				return err
			}
		}
	}
	return nil
}

// take acts on a line if it is the next frame, and skips any other but a later frame.
func (r *Reader) take(line []byte) error {
	line, ok := bytes.CutPrefix(line, []byte(marker))
	fields := bytes.SplitN(line, []byte{' '}, 4)
	if !ok || len(fields) < 4 {
		return nil
	}
	number, err := strconv.Atoi(string(fields[1]))
	if err != nil || number < r.next {
		return nil
	}
	kind := string(fields[2])
	payload := fields[3]
	key := r.key
	// The first frame is signed by the key that it holds.
	if key == nil && (number > 0 || json.Unmarshal(payload, &key) != nil) {
		return nil
	}
	signature, _ := base64.RawStdEncoding.DecodeString(string(fields[0]))
	if len(key) != ed25519.PublicKeySize || !ed25519.Verify(key, signed(r.job, line[len(fields[0])+1:]), signature) {
		return nil
	}
	if number > r.next {
		return ErrGap
	}
	r.key = key
	r.next++
	switch kind {
	case kindEvent:
		r.event(payload)
	case kindPart:
		var part []byte
		if err := json.Unmarshal(payload, &part); err != nil {
			return err
		}
		r.result = append(r.result, part...)
	case kindEnd:
		r.done = true
	}
	return nil
}

// Result decodes the result into v, once the reader is done.
func (r *Reader) Result(v any) error {
	unzipped, err := gzip.NewReader(bytes.NewReader(r.result))
	if err != nil {
		return err
	}
	limited := &io.LimitedReader{R: unzipped, N: maxResult}
	if err = json.NewDecoder(limited).Decode(v); err != nil && limited.N == 0 {
		return fmt.Errorf("the result is over the limit of %d MiB", maxResult>>20)
	}
	return err
}
