package runner

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/org/magpie-action/internal/read/harness"
)

// A Reader holds the options by which one side's results are read.
type Reader struct {
	Options harness.Options
	// Fallback, set for base, holds head's options. They replace base's own if
	// those do not suffice, since the change may be the one that completes them.
	Fallback *harness.Options
}

// Read calls read with the reader's options. In warm-up it may fall back, for good.
func (r *Reader) Read(round Round, read func(harness.Options) (*harness.Result, error)) (*harness.Result, error) {
	result, err := read(r.Options)
	if !round.WarmUp || r.Fallback == nil || !errors.Is(err, harness.ErrConfig) {
		return result, err
	}
	roots := r.Options.Roots
	r.Options = *r.Fallback
	r.Options.Roots = roots
	r.Fallback = nil
	return read(r.Options)
}

// WallClock returns the result of a process that was timed from outside.
func WallClock(took time.Duration) *harness.Result {
	return &harness.Result{Format: harness.Wall, Measurements: []harness.Measurement{
		{Metric: "time", Value: took.Seconds(), Unit: "s", Better: harness.Lower, Gates: true},
	}}
}

// OneLine joins the lines of an error from package harness, less the output that
// it quotes, which a fault's log shows better.
func OneLine(err error) string {
	text := strings.Replace(err.Error(), "; it begins:", "", 1)
	lines := slices.DeleteFunc(strings.Split(text, "\n"), func(line string) bool { return strings.HasPrefix(line, "  | ") })
	return strings.ReplaceAll(strings.Join(lines, ". "), ".   ", " ")
}
