package outputs

import (
	"fmt"
	"math"

	"github.com/org/magpie-action/internal/read/tensor"
	"github.com/org/magpie-action/internal/worker/runner"
)

const (
	// quietReruns is how often base repeats a seed before head is blamed, and
	// noisyReruns how often if base has been seen to differ from itself.
	quietReruns = 3
	noisyReruns = 6
	// noiseRoom is how many times the worst that base has shown may still be noise.
	// The worst of a few runs understates that of hundreds. A small count gets
	// countRoom elements more.
	noiseRoom = 4
	countRoom = 8
	// uncheckedShare is the share of a tensor's elements that may be excused, as
	// noise or as NaN, before it counts as not compared.
	uncheckedShare = 0.25
)

// noise is how one of base's tensors differs between runs with one seed.
type noise struct {
	elements tensor.Noise
	reruns   int
	// spread is the greatest difference in any element, and differing the most
	// elements that one rerun had out of tolerance.
	spread    float64
	differing int64
	// strays is the most of those that no earlier rerun had shown to be noisy. It
	// stays zero for a race that always hits the same elements.
	strays int64
	// intermittent means that some rerun had no element out of tolerance.
	intermittent bool
}

// add takes in how a rerun differed.
func (n *noise) add(d tensor.Difference) {
	n.spread = max(n.spread, d.Spread)
	n.differing = max(n.differing, d.Differing)
	n.intermittent = n.intermittent || d.Differing == 0
	if n.reruns > 0 {
		n.strays = max(n.strays, d.Strays)
	}
	n.reruns++
}

// explains reports whether head differs no further, in no more elements and in no
// other elements than base does from itself.
func (n *noise) explains(f *finding) bool {
	if n == nil || f.Kind != "values" {
		return false
	}
	strays := n.strays
	if n.intermittent {
		strays = n.differing // a rare race may hit other elements each time
	}
	room := func(count int64) int64 { return noiseRoom*count + countRoom }
	return f.diff.Gap <= noiseRoom*n.spread && f.diff.Differing <= room(n.differing) &&
		(f.diff.Strays == 0 || strays > 0 && f.diff.Strays <= room(strays))
}

// advice says how to make the tensor comparable.
func (n *noise) advice(f *finding) string {
	text := fmt.Sprintf("base is not deterministic: with one seed, its %s ", f.name())
	bound := noiseRoom * n.spread
	if math.IsInf(bound, 0) {
		return text + "is finite in some runs and not in others"
	}
	step := math.Pow(10, math.Floor(math.Log10(bound)))
	where := ""
	if !tensor.DType(f.DType).IsFloat() {
		where = " on its entry in outputs"
	}
	return text + fmt.Sprintf("moves by up to %.2g, and head is about as close; draw every input from %s, or set atol: %.2g%s",
		n.spread, runner.SeedVar, math.Ceil(bound/step)*step, where)
}
