package trace

import (
	"bytes"
	"context"
	"encoding/json"
	"strings"
)

// A reader turns files into tables, one at a time, in the same memory.
type reader struct {
	filter filter
	shapes shapeJoin
}

func newReader(o Options) *reader {
	return &reader{
		filter: filter{o, map[string]*category{}},
		shapes: shapeJoin{room: joinRoom},
	}
}

func (r *reader) read(ctx context.Context, path string) (*table, error) {
	window, err := r.filter.window(ctx, path)
	if err != nil {
		return nil, err
	}
	t := newTable()
	r.shapes.reset()
	s := scanner{onEvent: func(e *event) error {
		c := r.filter.category(inner(e.cat))
		if c.operator {
			r.shapes.addOperator(e)
		}
		if c.timed = c.timed || e.dur != nil; !c.wanted {
			return nil
		}
		dur, ok := e.duration()
		if !ok || dur < r.filter.MinDuration || !window.overlaps(e) {
			return nil
		}
		row, err := t.row(unquote(e.name))
		if err != nil {
			return err
		}
		row.calls++
		row.total += dur
		r.shapes.addLaunch(e, row)
		return nil
	}}
	if err := s.scanFile(ctx, path); err != nil {
		return nil, err
	}
	if r.shapes.overflowed {
		r.shapes.narrow()
		s.onEvent = func(e *event) error {
			if r.filter.category(inner(e.cat)).operator {
				r.shapes.addOperator(e)
			}
			return nil
		}
		if err := s.scanFile(ctx, path); err != nil {
			return nil, err
		}
	}
	r.shapes.join(t)
	return t, nil
}

// unquote returns a name as text, and as it was written if that is not JSON.
func unquote(value []byte) []byte {
	if value == nil {
		return []byte("<?>")
	}
	if bytes.IndexByte(value, '\\') < 0 {
		return inner(value)
	}
	var name string
	if json.Unmarshal(value, &name) != nil {
		return inner(value)
	}
	return []byte(name)
}

// validName makes a name one that comes back from JSON unchanged.
func validName(name string) string { return strings.ToValidUTF8(name, "\ufffd") }
