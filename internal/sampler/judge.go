package sampler

import (
	"math"

	"github.com/org/magpie-action/internal/stats"
	"github.com/org/magpie-action/report"
)

// The evidence that each verdict takes: odds against its being chance.
//
// A wrong ok may have 5% in all. The first test takes 1/okBar of that, and the
// rest covers two confirmations and the direct comparison of an exact metric.
const (
	okBar      = 25
	clearedBar = 400 // for ok, once a case has been suspected
	confirmBar = 20  // for a regression that has already met its full bar once
)

// A bar is what it takes to show that one case among many has changed.
type bar struct {
	evidence float64
	fewest   int // the pairs that this takes without noise
	// direct is how many identical pairs settle an exact metric. Independent
	// runs of one that does vary give n such pairs with a chance of at most
	// 4⁻ⁿ, and that gets half of the case's share of false alarms.
	direct int
}

func newBar(cases int, falseAlarmRate float64) bar {
	evidence := float64(cases) / falseAlarmRate
	return bar{
		evidence: evidence,
		fewest:   stats.FewestPairs(evidence),
		direct:   max(4, int(math.Ceil(math.Log2(2*evidence)/2))),
	}
}

type stage int

const (
	testing   stage = iota
	suspected       // shown to be worse, and waiting for fresh caches
	gaining         // shown to be ok, and perhaps better
	decided
)

// A judge takes one case from its first pair to its verdict.
type judge struct {
	Case
	bar    bar
	cached bool

	stage   stage
	verdict report.Verdict
	reason  string
	samples [][2]float64

	// A round is the pairs since the case was last given fresh caches. Only
	// the current round is tested.
	test     stats.Test
	round    int // 0 for the first
	from     int // the index of its first sample
	varies   bool
	gainEnds int // the number of samples at which a gain is given up
}

func newJudge(c Case, b bar, cached bool) judge {
	if c.Exact {
		b.evidence *= 2 // the other half goes to the direct comparison
	}
	return judge{Case: c, bar: b, cached: cached}
}

func (j *judge) need() need {
	switch {
	case j.stage == decided:
		return none
	case j.stage == gaining, j.ReportOnly:
		return optional
	}
	return required
}

var fewestToConfirm = 6

// fewestPairs is how soon the case could block.
func (j *judge) fewestPairs() int {
	first, again := j.bar.fewest, fewestToConfirm
	if j.Exact {
		first, again = j.bar.direct, j.bar.direct
	}
	if j.cached {
		return first + again
	}
	return first
}

func (j *judge) add(base, head float64, headFirst bool) {
	if j.stage == decided || j.stage == suspected {
		return
	}
	pair := [2]float64{base, head}
	j.samples = append(j.samples, pair)
	j.varies = j.varies || pair != j.samples[j.from]
	j.test.Add(j.worsening(base, head), j.margin(base), headFirst)
	switch {
	case j.stage == gaining:
		j.weighGain()
	case j.Exact && !j.varies:
		j.compareDirectly(base, head)
	default:
		j.weigh()
	}
}

func (j *judge) compareDirectly(base, head float64) {
	if len(j.samples)-j.from < j.bar.direct {
		return
	}
	switch d := j.worsening(base, head); {
	case d >= j.margin(base):
		j.suspect()
	case j.isGain(d, base):
		j.decide(report.Improvement, "")
	default:
		j.decide(report.OK, "")
	}
}

func (j *judge) weigh() {
	worseBar, withinBar := j.bar.evidence, float64(okBar)
	if j.round > 0 {
		worseBar, withinBar = confirmBar, clearedBar
	}
	worse, within := j.test.Worse() >= worseBar, j.test.Within() >= withinBar
	if !worse && !within {
		return
	}
	base, head := medians(j.samples[j.from:])
	estimate, margin := j.test.Estimate(), j.margin(base)
	switch {
	case worse && estimate >= margin && j.worsening(base, head) > 0:
		j.suspect()
	case within && estimate < margin:
		j.stage, j.gainEnds = gaining, max(3*len(j.samples), j.from+j.bar.fewest)
		if j.isGain(estimate, base) {
			j.weighGain()
		} else {
			j.pass()
		}
	}
}

// suspect handles a case shown to be worse. Caches are drawn once a side, so
// where there are any it has to be shown again with new ones.
func (j *judge) suspect() {
	if j.cached && j.round == 0 {
		j.stage = suspected
		return
	}
	j.decide(report.Regression, "")
}

func (j *judge) refreshed() {
	if j.stage == suspected {
		j.stage, j.test, j.varies = testing, stats.Test{}, false
		j.round, j.from = j.round+1, len(j.samples)
	}
}

func (j *judge) weighGain() {
	base, _ := medians(j.samples[j.from:])
	estimate := j.test.Estimate()
	switch {
	case j.test.Better() >= j.bar.evidence && j.isGain(estimate, base):
		j.decide(report.Improvement, "")
	case len(j.samples) >= j.gainEnds || !j.isGain(2*estimate, base):
		j.pass()
	}
}

// pass gives ok, unless the timer is too coarse to have seen a regression.
func (j *judge) pass() {
	if reason := j.coarseness(); reason != "" {
		j.decide(report.Inconclusive, reason)
		return
	}
	j.decide(report.OK, "")
}

// cutShort closes a case whose budget has run out.
func (j *judge) cutShort(verdict report.Verdict, reason string) {
	switch {
	case j.stage == gaining:
		j.pass()
	case j.stage == suspected || j.round > 0:
		j.decide(verdict, reason+" before a suspected regression was confirmed with fresh caches")
	default:
		j.decide(verdict, reason)
	}
}

func (j *judge) decide(verdict report.Verdict, reason string) {
	j.stage, j.verdict, j.reason = decided, verdict, reason
}
