package sampler

import "math"

func (j *judge) outcome() Outcome {
	o := Outcome{Verdict: j.verdict, Reason: j.reason, Samples: j.samples}
	round := j.samples[j.from:]
	if len(round) == 0 {
		return o
	}
	o.Base, o.Head = medians(round)
	if o.Base > 0 && o.Head > 0 {
		change := math.Expm1(j.sign() * j.test.Estimate())
		o.Change = &change
		if lo, hi, ok := j.test.Interval(); ok {
			a, b := math.Expm1(j.sign()*lo), math.Expm1(j.sign()*hi)
			o.Interval = &[2]float64{min(a, b), max(a, b)}
		}
	}
	return o
}

func (j *judge) coarseness() string { return "" }
