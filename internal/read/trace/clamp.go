package trace

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/klauspost/compress/gzip"
)

// WriteClamped writes into out a copy of each trace that was read from dir, cut
// down to the window so that a viewer can open it. Events of every category are
// kept, and those that cross an edge of the window are cut there.
func (a *Analysis) WriteClamped(ctx context.Context, dir, out string) error {
	files, err := list(Folder(dir))
	if err != nil {
		return err
	}
	paths := map[string]string{}
	for _, f := range files {
		paths[f.name] = f.path
	}
	for _, rank := range a.Ranks {
		for _, name := range rank.Files {
			stem := strings.TrimSuffix(strings.TrimSuffix(name, ".gz"), ".json")
			to := filepath.Join(out, fmt.Sprintf("%s_clamped_%.1f_%.1f.trace.json.gz", stem, a.Config.StartPct, a.Config.EndPct))
			if err := a.Config.clampFile(ctx, paths[name], to); err != nil {
				_ = os.Remove(to)
				return fmt.Errorf("clamping %s: %w", name, err)
			}
			a.Clamped = append(a.Clamped, to)
		}
	}
	return nil
}

func (o Options) clampFile(ctx context.Context, from, to string) error {
	window, err := o.window(ctx, from)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(to), 0o777); err != nil {
		return err
	}
	f, err := os.Create(to)
	if err != nil {
		return err
	}
	packer, _ := gzip.NewWriterLevel(f, gzip.BestSpeed)
	w := bufio.NewWriterSize(packer, blockSize)
	return errors.Join(window.clamp(ctx, from, w), w.Flush(), packer.Close(), f.Close())
}

// clamp always writes the object form, in which the trace's other fields come
// before or after its events as they did.
func (w window) clamp(ctx context.Context, from string, out *bufio.Writer) error {
	var opened, closed bool // the array of events
	var text []byte
	s := scanner{
		onField: func(key, value []byte) {
			if !opened {
				fmt.Fprintf(out, "\"%s\": %s,\n", key, value)
				return
			}
			if !closed {
				_, _ = out.WriteString("\n]")
			}
			fmt.Fprintf(out, ",\n\"%s\": %s", key, value)
			closed = true
		},
		onEvent: func(e *event) error {
			// Metadata names the processes and threads, whatever its time.
			if closed || e.text == nil || string(e.phase) != `"M"` && !w.overlaps(e) {
				return nil
			}
			if text = append(text[:0], ",\n"...); !opened {
				text, opened = append(text[:0], "\"traceEvents\": [\n"...), true
			}
			text = w.appendCut(text, e)
			_, err := out.Write(text)
			return err
		},
	}
	_, _ = out.WriteString("{\n")
	if err := s.scanFile(ctx, from); err != nil {
		return err
	}
	if !opened {
		_, _ = out.WriteString(`"traceEvents": [`)
	}
	if !closed {
		_, _ = out.WriteString("\n]")
	}
	_, err := out.WriteString("}\n")
	return err
}

func (w window) appendCut(out []byte, e *event) []byte {
	start, end, ok := e.span()
	if !ok || start == end || w.start <= start && end <= w.end {
		return append(out, e.text...)
	}
	start, end = max(start, w.start), min(end, w.end)
	cut := map[string]float64{"ts": start, "dur": end - start}
	c, copied := cursor{text: e.text, pos: 1}, 0
	for first := true; c.more(first, '}'); first = false {
		key, value := c.key(), c.value(0)
		if t, ok := cut[string(key)]; ok {
			out = strconv.AppendFloat(append(out, e.text[copied:c.pos-len(value)]...), t, 'f', 3, 64)
			copied = c.pos
		}
	}
	return append(out, e.text[copied:]...)
}
