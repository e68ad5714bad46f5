package trace

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/org/magpie-action/internal/plain"
)

// A filter sorts events by their category, and remembers those it has met.
type filter struct {
	Options
	met map[string]*category
}

type category struct {
	wanted   bool
	operator bool // its events can have the shapes of their inputs
	timed    bool // it has an event with a duration
}

// A trace has about a dozen categories, with short names.
const (
	maxCategories    = 256
	maxCategoryBytes = 256
)

func (f *filter) category(cat []byte) *category {
	if c := f.met[string(cat)]; c != nil {
		return c
	}
	name := strings.ToLower(string(cat))
	within := func(word string) bool { return strings.Contains(name, strings.ToLower(word)) }
	c := &category{
		wanted:   (len(f.Categories) == 0 || slices.ContainsFunc(f.Categories, within)) && !slices.ContainsFunc(f.Ignore, within),
		operator: within("cpu_op"),
	}
	if len(f.met) < maxCategories && len(cat) <= maxCategoryBytes {
		f.met[string(cat)] = c
	}
	return c
}

// whyEmpty ends a sentence that says that no event counted.
func (f *filter) whyEmpty() string {
	var others []string
	for _, name := range slices.Sorted(maps.Keys(f.met)) {
		if c := f.met[name]; c.timed && c.wanted {
			return fmt.Sprintf("last at least %v µs and lie between %v%% and %v%% of the trace", f.MinDuration, f.StartPct, f.EndPct)
		} else if c.timed && name != "" {
			others = append(others, plain.Line(name))
		}
	}
	if len(others) == 0 {
		return "have a duration"
	}
	return fmt.Sprintf("are of the categories %s: the traces have only %s",
		strings.Join(f.Categories, ", "), plain.Truncate(strings.Join(others, ", "), 300))
}

// A window is a stretch of a trace's clock, in microseconds.
type window struct{ start, end float64 }

var always = window{math.Inf(-1), math.Inf(1)}

// window costs a pass over the file, unless the options ask for all of it.
func (o Options) window(ctx context.Context, path string) (window, error) {
	if o.StartPct == 0 && o.EndPct == 100 {
		return always, nil
	}
	first, last := math.Inf(1), math.Inf(-1)
	s := scanner{onEvent: func(e *event) error {
		if start, end, ok := e.span(); ok {
			first, last = min(first, start), max(last, end)
		}
		return nil
	}}
	if err := s.scanFile(ctx, path); err != nil || first > last {
		return always, err
	}
	at := func(pct float64) float64 { return first + (last-first)*(pct/100) }
	return window{at(o.StartPct), at(o.EndPct)}, nil
}

func (w window) overlaps(e *event) bool {
	if w == always {
		return true
	}
	start, end, ok := e.span()
	return ok && end >= w.start && start <= w.end
}

func (e *event) span() (start, end float64, ok bool) {
	start, ok = micros(e.ts)
	if dur, timed := e.duration(); timed {
		return start, start + dur, ok
	}
	return start, start, ok
}

// duration is false for marks, counters and arrows, and for an event that a
// wrong clock made end before it began.
func (e *event) duration() (float64, bool) {
	dur, ok := micros(e.dur)
	return dur, ok && dur >= 0
}
