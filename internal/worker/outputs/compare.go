package outputs

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/org/magpie-action/internal/read/tensor"
	"github.com/org/magpie-action/internal/worker/program"
	"github.com/org/magpie-action/internal/worker/runner"
	"github.com/org/magpie-action/internal/worker/side"
)

// This file decides whether a difference between the sides is head's fault.

const (
	// baseReruns is how often base repeats a seed before head is blamed.
	baseReruns = 3
	// noiseRoom is how many times base's greatest difference from itself may
	// still be noise. The greatest of a few runs understates that of hundreds.
	noiseRoom = 4
)

// compare holds head's run to base's of the same seed.
func (c *Check) compare(ctx context.Context, base, head *run) error {
	reference := c.runners[side.Base]
	found, err := reference.diff(ctx, base.files, head.files)
	if err != nil {
		return err
	}
	for _, f := range base.files {
		if f.invalid != nil {
			c.doubt = cmp.Or(c.doubt, fmt.Sprintf("base's %s cannot be read: %v", f.finding("", nil).name(), f.invalid))
		}
	}
	var digests []uint32
	for _, f := range found {
		digests = append(digests, f.diff.Digest)
		c.compared[f.key.id] = c.compared[f.key.id] || f.Elements > 0
		if f.diff.BothNaN > 0 && !reference.entry.Answers.AllowsNaN() {
			c.doubt = cmp.Or(c.doubt, fmt.Sprintf("%s is NaN on both sides in %d of %d elements: mend base, or set equal_nan: true if that is right",
				f.name(), f.diff.BothNaN, f.Elements))
		}
	}
	if len(found) > 0 {
		if found[0].key.id == callResultsID && callsRepeat(digests) {
			digests = nil // the model's weights follow the seed, but its inputs do not
		}
		c.digests[fmt.Sprint(digests)]++
	}
	return c.blame(ctx, base, slices.DeleteFunc(found, (*finding).agrees))
}

// blame fails head for the differences, unless base differs as much from itself.
func (c *Check) blame(ctx context.Context, base *run, differences []*finding) error {
	if len(differences) == 0 {
		return nil
	}
	isNoise := func(f *finding) bool { return f.Kind == "values" && f.diff.Gap <= noiseRoom*c.noise[f.key] }
	unexplained := slices.DeleteFunc(slices.Clone(differences), isNoise)
	for range baseReruns {
		if len(unexplained) == 0 || slices.ContainsFunc(unexplained, func(f *finding) bool { return f.Kind != "values" }) {
			break
		}
		if err := c.measureNoise(ctx, base); err != nil {
			return err
		}
		unexplained = slices.DeleteFunc(unexplained, isNoise)
	}
	if len(unexplained) == 0 {
		f := slices.MaxFunc(differences, func(a, b *finding) int { return cmp.Compare(c.noise[a.key], c.noise[b.key]) })
		c.doubt = noiseAdvice(f, c.noise[f.key])
		return nil
	}
	worst := slices.MaxFunc(unexplained, func(a, b *finding) int { return cmp.Compare(a.badness(), b.badness()) })
	worst.Others = len(unexplained) - 1
	worst.Seed = base.round.Seed
	c.wrong = program.Wrong("%s", worst.String())
	c.wrong.Mismatch = &worst.Mismatch
	if worst.key.id == callResultsID {
		c.wrong.Reason += callHint(unexplained)
	}
	if noise := c.noise[worst.key]; noise > 0 {
		c.wrong.Reason += fmt.Sprintf("; base differs from itself by only %.2g", noise)
	}
	return nil
}

// measureNoise repeats a run of base, and notes how far the two differ.
func (c *Check) measureNoise(ctx context.Context, base *run) error {
	reference := c.runners[side.Base]
	_, again, err := reference.runAndCollect(ctx, base.round)
	if fault := program.AsFault(err); fault != nil {
		// Wrapped, the fault would be laid on whichever side ran last.
		return fmt.Errorf("base failed after it had worked with the same seed, so the machine or the kernel is unreliable: %s", fault.Error())
	} else if err != nil {
		return err
	}
	defer again.close()
	found, err := reference.diff(ctx, base.files, again)
	for _, f := range found {
		c.noise[f.key] = max(c.noise[f.key], f.diff.Spread)
	}
	return err
}

func noiseAdvice(f *finding, noise float64) string {
	text := fmt.Sprintf("base is not deterministic: with one seed, its %s ", f.name())
	if math.IsInf(noiseRoom*noise, 0) {
		return text + "is finite in some runs and not in others"
	}
	step := math.Pow(10, math.Floor(math.Log10(noiseRoom*noise)))
	where := ""
	if !tensor.DType(f.DType).IsFloat() {
		where = " on its entry in outputs"
	}
	return text + fmt.Sprintf("moves by up to %.2g, and head is about as close; draw every input from %s, or set atol: %.2g%s",
		noise, runner.SeedVar, math.Ceil(noiseRoom*noise/step)*step, where)
}

// checkAlone fails the latest run for outputs that are unreadable, empty or not finite.
func (r *Runner) checkAlone(ctx context.Context) error {
	if r.latest == nil {
		return nil
	}
	defer r.forget()
	for _, f := range r.latest.files {
		if f.invalid != nil {
			r.check.wrong = program.Wrong("%s cannot be read: %v", f.finding("", nil).name(), f.invalid)
			return nil
		}
		if f.id == callResultsID && len(f.tensors) == 0 {
			r.check.wrong = program.Wrong("%s; set compare_outputs: false if that is right", noResult)
			return nil
		}
	}
	if r.entry.Answers.AllowsNaN() {
		return nil
	}
	found, err := r.diff(ctx, r.latest.files, r.latest.files)
	for _, f := range found {
		if n := f.diff.BothNaN + f.diff.BothInf; n > 0 {
			r.check.wrong = program.Wrong("%s is NaN or infinite in %d of %d elements; set equal_nan: true if that is right", f.name(), n, f.Elements)
			break
		}
	}
	return err
}
