package plan

import (
	"slices"

	"github.com/org/magpie-action/internal/worker/measure"
	"github.com/org/magpie-action/internal/worker/reach"
	"github.com/org/magpie-action/internal/worker/side"
)

// RecordRuns notes which files the kernels' runs open, until [Comparison.CheckReach].
// The builds are over.
func (c *Comparison) RecordRuns() {
	c.recorder = reach.Record([2]*side.Side{c.Builders[side.Base].Side, c.Builders[side.Head].Side})
	c.reached = map[*Kernel]*reach.Kernel{}
	for _, k := range c.Kernels {
		r := &reach.Kernel{Entries: k.Entries}
		c.reached[k] = r
		for which, jobs := range k.Jobs {
			r.Builds[which] = jobs.Texts()
			r.Made[which] = jobs.Result().Made
			for _, runner := range k.slots(side.Index(which)) {
				*runner = c.recorder.Wrap(*runner, &r.Runs[which])
			}
		}
	}
}

// CheckReach returns an error if a kernel, which has warmed up, runs one copy of
// the changed code on both sides.
func (c *Comparison) CheckReach() error {
	c.stopRecording()
	for _, k := range c.Kernels {
		if r := c.reached[k]; r != nil && slices.ContainsFunc(k.Measure.Commands, (*measure.Command).Works) {
			if err := r.Check(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *Comparison) stopRecording() {
	if c.recorder != nil {
		c.recorder.Stop()
		c.recorder = nil
	}
}
