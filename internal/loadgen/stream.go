package loadgen

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/tidwall/gjson"
)

const (
	readSize = 16 << 10
	maxLine  = 1 << 20
)

// A stream reads the server-sent events that answer one request.
type stream struct {
	answer
	asked  request
	watch  *watch
	chunks int  // events with a choice
	usage  bool // seen
	done   bool // [DONE] seen
	buffer []byte
}

func (s *stream) reset(r request, w *watch) {
	r.body = nil
	*s = stream{asked: r, watch: w, buffer: s.buffer, answer: answer{gaps: s.gaps[:0]}}
	if s.buffer == nil {
		s.buffer = make([]byte, readSize)
	}
}

func (s *stream) read(body io.Reader) error {
	held := 0
	for {
		if held == len(s.buffer) {
			if held >= maxLine {
				return fmt.Errorf("a line of the stream is over the limit of %d bytes", maxLine)
			}
			s.buffer = append(s.buffer, make([]byte, held)...)
		}
		n, err := body.Read(s.buffer[held:])
		rest := s.buffer[:held+n]
		for {
			line, after, found := bytes.Cut(rest, []byte("\n"))
			if !found {
				break
			}
			if err := s.line(line); err != nil {
				return err
			}
			rest = after
		}
		held = copy(s.buffer, rest)
		if err != nil {
			if !s.done {
				return fmt.Errorf("the stream was cut after %d chunks: %w", s.chunks, err)
			}
			return s.check()
		}
	}
}

func (s *stream) line(line []byte) error {
	data, ok := bytes.CutPrefix(line, []byte("data:"))
	if !ok {
		return nil
	}
	if data = bytes.TrimSpace(data); string(data) == "[DONE]" {
		s.done = true
		return nil
	}
	event := gjson.ParseBytes(data)
	if event.Get("error").Exists() {
		return fmt.Errorf("the stream reported an error: %s", message(event.Raw))
	}
	if event.Get("choices.0").Exists() {
		now := s.watch.elapsed()
		s.watch.token(now)
		if s.chunks++; s.chunks == 1 {
			s.first = now
		} else {
			s.gaps = append(s.gaps, now-s.last)
		}
		s.last = now
	}
	if count := event.Get("usage.completion_tokens"); count.Type == gjson.Number {
		s.usage, s.output, s.input = true, int(count.Int()), int(event.Get("usage.prompt_tokens").Int())
	}
	return nil
}

func (s *stream) check() error {
	switch {
	case s.chunks == 0:
		return errors.New("the stream held no token")
	case !s.usage:
		return errors.New("the stream had no usage block, so its tokens cannot be counted")
	case s.output < s.asked.output:
		return fmt.Errorf("fewer tokens than were asked for: %d of %d", s.output, s.asked.output)
	}
	return nil
}
