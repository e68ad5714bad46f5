package trace

import (
	"context"
	"errors"
	"fmt"
	"io"
)

// An event holds the JSON text of the fields that matter, and nil for those it
// lacks. It is valid until the next one is read.
type event struct {
	text      []byte // all of it
	phase     []byte
	cat, name []byte
	ts, dur   []byte
	id, dims  []byte // the arguments External id and Input Dims
}

func (e *event) parse(c *cursor) {
	*e = event{}
	if c.peek() != '{' {
		c.value(0)
		return
	}
	start := c.pos
	c.pos++
	for first := true; c.more(first, '}'); first = false {
		switch string(c.key()) {
		case "ph":
			e.phase = c.value(0)
		case "cat":
			e.cat = c.value(0)
		case "name":
			e.name = c.value(0)
		case "ts":
			e.ts = c.value(0)
		case "dur":
			e.dur = c.value(0)
		case "args":
			e.parseArgs(c)
		default:
			c.value(0)
		}
	}
	e.text = c.text[start:c.pos]
}

func (e *event) parseArgs(c *cursor) {
	if !c.take('{') {
		c.value(0)
		return
	}
	for first := true; c.more(first, '}'); first = false {
		switch string(c.key()) {
		case "External id", "external id": // the second is PyTorch 1's, on kernels
			e.id = c.value(0)
		case "Input Dims":
			e.dims = c.value(0)
		default:
			// Some releases write "Process Group Description": , on collectives.
			if b := c.peek(); b != ',' && b != '}' {
				c.value(0)
			}
		}
	}
}

// maxValueBytes limits one event, and each of a trace's other fields.
const maxValueBytes = 16 << 20

var errNotTrace = errors.New("it is not a trace: it has no traceEvents")

// A scanner reads a trace through a window that holds at least one event.
type scanner struct {
	cursor
	r      io.Reader
	err    error // from r
	offset int64 // of the window, in the trace

	onEvent func(*event) error
	// onField, if it is set, gets the other fields of the trace.
	onField func(key, value []byte)
}

func (s *scanner) scanFile(ctx context.Context, path string) error {
	src, err := open(ctx, path)
	if err != nil {
		return err
	}
	defer src.close()
	return s.scan(src, 2*blockSize)
}

// scan reads an object with traceEvents, or else a bare array of events.
func (s *scanner) scan(r io.Reader, window int) error {
	s.cursor, s.r, s.err, s.offset = cursor{text: make([]byte, 0, window)}, r, nil, 0
	var opening byte
	err := s.step(func() { opening = s.peek() })
	switch {
	case err != nil:
	case opening == '[':
		err = s.events()
	case opening == '{':
		err = s.fields()
	default:
		err = errors.New("it is not a trace: it is neither JSON nor gzipped JSON")
	}
	if err != nil {
		return err
	}
	// Reading to the end also checks gzip's checksum.
	if err = s.step(func() { s.peek() }); err == nil {
		return s.damaged()
	} else if errors.Is(s.err, io.EOF) {
		return nil
	}
	return err
}

func (s *scanner) fields() error {
	s.pos++
	result := errNotTrace
	for first := true; ; first = false {
		var more bool
		var key, value []byte
		err := s.step(func() {
			if more = s.more(first, '}'); !more {
				return
			}
			if key, value = s.key(), nil; string(key) != "traceEvents" || s.peek() != '[' {
				value = s.value(0)
			}
		})
		switch {
		case err != nil:
			return err
		case !more:
			return result
		case value == nil:
			if result = s.events(); result != nil {
				return result
			}
		case s.onField != nil:
			s.onField(key, value)
		}
	}
}

func (s *scanner) events() error {
	s.pos++
	var e event
	for first, more := true, true; ; first = false {
		err := s.step(func() {
			if more = s.more(first, ']'); more {
				e.parse(&s.cursor)
			}
		})
		if err == nil && more {
			err = s.onEvent(&e)
		}
		if err != nil || !more {
			return err
		}
	}
}

// step calls parse, and again with more text for as long as it runs out.
func (s *scanner) step(parse func()) error {
	for {
		start := s.pos
		if parse(); !s.bad {
			return nil
		}
		if s.tooDeep {
			return fmt.Errorf("the value at byte %d of its JSON is nested more than %d deep, which is the limit", s.offset+int64(s.pos), maxDepth)
		}
		if s.pos < len(s.text) {
			return s.damaged()
		}
		if err := s.refill(start); err != nil {
			return err
		}
	}
}

// refill slides the window to start, and widens it if it was there already.
func (s *scanner) refill(start int) error {
	end := s.offset + int64(len(s.text))
	switch {
	case s.err == nil:
	case errors.Is(s.err, io.EOF) && end == 0:
		return errors.New("it is empty")
	case errors.Is(s.err, io.EOF), errors.Is(s.err, io.ErrUnexpectedEOF):
		return fmt.Errorf("it is cut short after %d bytes of JSON: was the profiler stopped before it had written it all?", end)
	default:
		return fmt.Errorf("it cannot be read past %d bytes of JSON: %w", end, s.err)
	}
	s.offset += int64(start)
	rest, window := s.text[start:], s.text[:cap(s.text)]
	if len(rest) >= maxValueBytes {
		return fmt.Errorf("the value at byte %d of its JSON is over %d MiB, which is the limit", s.offset, maxValueBytes>>20)
	} else if len(rest) == len(window) {
		window = make([]byte, 2*len(window))
	}
	n := copy(window, rest)
	for m := 0; n < len(window) && s.err == nil; n += m {
		m, s.err = s.r.Read(window[n:])
	}
	s.cursor = cursor{text: window[:n]}
	return nil
}

func (s *scanner) damaged() error {
	return fmt.Errorf("it is damaged at byte %d of its JSON, where it has %q",
		s.offset+int64(s.pos), s.text[s.pos:min(s.pos+24, len(s.text))])
}
