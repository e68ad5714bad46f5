package worker

import (
	"fmt"
	"slices"
	"sync"
	"time"
)

// A Reporter is how a stage tells the driver of its progress, and adds warnings
// to the report. Goroutines may share it. The zero Reporter drops events.
type Reporter struct {
	// Emit is called from one goroutine at a time.
	Emit func(Event)

	mu         sync.Mutex
	lastStatus time.Time
	warnings   []string
}

// Say tells the driver of something that happened.
func (r *Reporter) Say(stage Stage, format string, args ...any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.Emit != nil {
		r.Emit(Event{Stage: stage, Text: fmt.Sprintf(format, args...)})
	}
}

// statusEvery keeps the driver from waking up in the middle of every timed run.
const statusEvery = 200 * time.Millisecond

// Status tells the driver what is going on, unless it has just been told.
func (r *Reporter) Status(stage Stage, format string, args ...any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.Emit != nil && time.Since(r.lastStatus) >= statusEvery {
		r.lastStatus = time.Now()
		r.Emit(Event{Stage: stage, Text: fmt.Sprintf(format, args...), Transient: true})
	}
}

// Warn adds a warning to the report, unless it has the same one.
func (r *Reporter) Warn(format string, args ...any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if w := fmt.Sprintf(format, args...); !slices.Contains(r.warnings, w) {
		r.warnings = append(r.warnings, w)
	}
}

// Warnings returns the warnings so far, in order.
func (r *Reporter) Warnings() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.warnings)
}
