package modes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/org/magpie-action/internal/plain"
	"github.com/org/magpie-action/internal/read/tensor"
	"github.com/org/magpie-action/internal/worker/program"
	"github.com/org/magpie-action/internal/worker/python"
	"github.com/org/magpie-action/report"
)

// This file compares two answers, and decides who is to blame.

const (
	// baseReruns is how often base repeats a round before head is blamed.
	baseReruns = 3
	// noiseRoom is how many times base's greatest difference from itself may
	// still be noise. The greatest of a few runs understates that of hundreds.
	noiseRoom = 4
	// maxName bounds a name that the code under test chose.
	maxName = 200

	noResult = "the call returns no tensor or number, and changes no input"
)

type tensorKey struct {
	id          int
	match, name string
}

// A finding is how one tensor, or one whole file, compares with base's.
type finding struct {
	key tensorKey
	// The mismatch has no kind if they agree.
	report.Mismatch
	diff tensor.Difference
}

func (f *finding) agrees() bool { return f.Kind == "" }

// badness ranks findings, with what cannot be compared first.
func (f *finding) badness() float64 {
	if f.Kind != "values" {
		return math.Inf(1)
	}
	return min(f.diff.Worst.Excess, math.MaxFloat64)
}

func (f *finding) name() string {
	if f.File != "" && f.Tensor != "" {
		return f.Tensor + " in " + f.File
	}
	return f.File + f.Tensor
}

func (f *answerFile) finding(kind string, t *tensor.Tensor) *finding {
	out := &finding{key: tensorKey{id: f.id, match: f.match}}
	out.Kind, out.File = kind, plain.Truncate(f.name, maxName)
	if t != nil {
		out.key.name, out.Tensor, out.DType, out.Shape = t.Name, plain.Truncate(t.Name, maxName), string(t.DType), t.Shape
	} else if f.id == runnerOutput {
		out.Tensor = f.String()
	}
	return out
}

// against holds an answer to c's own, which is ours. What only the other has is
// passed over, unless it is an input that it changed.
func (c *candidate) against(ctx context.Context, ours, theirs answer) ([]*finding, error) {
	var all []*finding
	for _, b := range ours {
		switch h := theirs.find(b); {
		case b.invalid != nil:
		case h == nil:
			all = append(all, b.finding("missing", nil))
		case h.invalid != nil:
			f := b.finding("unreadable", nil)
			f.Head = h.invalid.Error()
			all = append(all, f)
		default:
			found, err := compareFiles(ctx, b, h, c.answers.Tolerance(b.Output))
			if err != nil {
				return nil, fmt.Errorf("comparing %v: %w", b, err)
			}
			all = append(all, found...)
		}
	}
	return all, nil
}

func compareFiles(ctx context.Context, ours, theirs *answerFile, tol tensor.Tolerance) (all []*finding, err error) {
	left := map[string]*tensor.Tensor{}
	for _, t := range theirs.tensors {
		left[t.Name] = t
	}
	for _, b := range ours.tensors {
		f := ours.finding("", b)
		switch h := left[b.Name]; {
		case h == nil:
			f.Kind = "missing"
		case b.DType != h.DType:
			f.Kind, f.Base, f.Head = "dtype", string(b.DType), string(h.DType)
		case !b.Like(h):
			f.Kind, f.Base, f.Head = "shape", b.Shape.String(), h.Shape.String()
		default:
			if f.diff, err = tensor.Compare(ctx, b, h, tol); err != nil {
				return nil, err
			}
			f.Elements = b.Len()
		}
		if d := &f.diff; d.Differing > 0 {
			f.Kind, f.Index, f.Base, f.Head = "values", d.Worst.Index, d.Worst.Base, d.Worst.Head
			f.Differing, f.Share, f.Atol, f.Rtol = d.Differing, float64(d.Differing)/float64(f.Elements), d.Abs, d.Rel
		}
		delete(left, b.Name)
		all = append(all, f)
	}
	for _, h := range theirs.tensors {
		if left[h.Name] != nil && ours.id == runnerOutput && python.IsInput(h.Name) {
			all = append(all, ours.finding("extra", h))
		}
	}
	return all, nil
}

// mark compares the round's two answers.
func (e *exam) mark(ctx context.Context) error {
	b := e.candidates[base]
	found, err := b.against(ctx, e.answers[base], e.answers[head])
	if err != nil {
		return err
	}
	for _, f := range e.answers[base] {
		if f.invalid != nil {
			e.doubt = cmp.Or(e.doubt, fmt.Sprintf("base's %s cannot be read: %v", f.finding("", nil).name(), f.invalid))
		}
	}
	var digests []uint32
	for _, f := range found {
		digests = append(digests, f.diff.Digest)
		e.compared[f.key.id] = e.compared[f.key.id] || f.Elements > 0
		if f.diff.BothNaN > 0 && !b.answers.AllowsNaN() {
			e.doubt = cmp.Or(e.doubt, fmt.Sprintf("%s is NaN on both sides in %d of %d elements: mend base, or set equal_nan: true if that is right",
				f.name(), f.diff.BothNaN, f.Elements))
		}
	}
	if len(found) > 0 {
		if found[0].key.id == runnerOutput && python.Repeats(digests) {
			digests = nil // only the weights follow the seed
		}
		e.digests[fmt.Sprint(digests)]++
	}
	return e.blame(ctx, slices.DeleteFunc(found, (*finding).agrees))
}

// blame fails head for the findings, unless base differs as much from itself.
func (e *exam) blame(ctx context.Context, wrong []*finding) error {
	if len(wrong) == 0 {
		return nil
	}
	isNoise := func(f *finding) bool { return f.Kind == "values" && f.diff.Gap <= noiseRoom*e.noise[f.key] }
	unexplained := slices.DeleteFunc(slices.Clone(wrong), isNoise)
	for range baseReruns {
		if len(unexplained) == 0 || slices.ContainsFunc(unexplained, func(f *finding) bool { return f.Kind != "values" }) {
			break
		}
		if err := e.measureNoise(ctx); err != nil {
			return err
		}
		unexplained = slices.DeleteFunc(unexplained, isNoise)
	}
	if len(unexplained) == 0 {
		f := slices.MaxFunc(wrong, func(a, b *finding) int { return cmp.Compare(e.noise[a.key], e.noise[b.key]) })
		e.doubt = noiseAdvice(f, e.noise[f.key])
		return nil
	}
	worst := slices.MaxFunc(unexplained, func(a, b *finding) int { return cmp.Compare(a.badness(), b.badness()) })
	worst.Others, worst.Seed = len(unexplained)-1, e.seed()
	reason := "wrong answer: " + worst.String()
	if worst.key.id == runnerOutput {
		var names []string
		for _, f := range unexplained {
			names = append(names, f.key.name)
		}
		if hint := python.Hint(names); hint != "" {
			reason += "; " + hint
		}
	}
	if noise := e.noise[worst.key]; noise > 0 {
		reason += fmt.Sprintf("; base differs from itself by only %.2g", noise)
	}
	e.mismatch, e.fault = &worst.Mismatch, &program.Fault{Reason: reason}
	return nil
}

// measureNoise runs base again with the round's seed.
func (e *exam) measureNoise(ctx context.Context) error {
	b := e.candidates[base]
	_, again, err := b.sit(ctx)
	if fault, ok := errors.AsType[*program.Fault](err); ok {
		// As a fault it would be laid on the side that ran last.
		return fmt.Errorf("base failed after it had worked with the same seed, so the machine or the kernel is unreliable: %s", b.side.tidy(fault).Error())
	} else if err != nil {
		return err
	}
	defer again.close()
	found, err := b.against(ctx, e.answers[base], again)
	for _, f := range found {
		e.noise[f.key] = max(e.noise[f.key], f.diff.Spread)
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
		noise, python.SeedVar, math.Ceil(noiseRoom*noise/step)*step, where)
}

// markAlone checks what it can of head's answer when base has given none.
func (e *exam) markAlone(ctx context.Context) error {
	defer e.nextRound()
	h, a := e.candidates[head], e.answers[head]
	for _, f := range a {
		if f.invalid != nil {
			e.fault = &program.Fault{Reason: fmt.Sprintf("wrong answer: %s cannot be read: %v", f.finding("", nil).name(), f.invalid)}
			return nil
		}
		if f.id == runnerOutput && len(f.tensors) == 0 {
			e.fault = &program.Fault{Reason: "wrong answer: " + noResult + "; set compare_outputs: false if that is right"}
			return nil
		}
	}
	if h == nil || h.answers.AllowsNaN() {
		return nil
	}
	found, err := h.against(ctx, a, a)
	for _, f := range found {
		if n := f.diff.BothNaN + f.diff.BothInf; n > 0 {
			e.fault = &program.Fault{Reason: fmt.Sprintf("wrong answer: %s is NaN or infinite in %d of %d elements; set equal_nan: true if that is right", f.name(), n, f.Elements)}
			break
		}
	}
	return err
}
