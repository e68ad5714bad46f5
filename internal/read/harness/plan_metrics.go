package harness

import (
	"cmp"
	"slices"
	"strings"
)

// describeValues gives each column of results its metric, unit and role.
func (p *plan) describeValues(c *collector) {
	p.samples, p.sharesUnit = make([]sample, len(p.header)), make([]bool, len(p.header))
	values := p.columns(valueJob)
	firstProvider, plotUnit := p.providers()
	taken := map[string]int{}
	for _, i := range values {
		s := &p.samples[i]
		s.metric, s.unit = headerUnit(p.header[i])
		if p.isPlot && i >= firstProvider {
			s.metric, _, _ = cutBrackets(p.header[i])
			s.unit = plotUnit
		}
		p.sharesUnit[i] = s.unit == "" && !hasWord(s.metric, errorWords, ratioWords)
		if p.sharesUnit[i] {
			s.unit = p.config.Unit
		}
		s.mayBeGiven = !p.isPlot && len(p.config.Metrics) == 0
		taken[s.metric]++
	}
	seen := ordinals{}
	for _, i := range values {
		if s := &p.samples[i]; taken[s.metric] > 1 { // "fwd (ms)" beside "fwd (TFLOPS)"
			s.metric = seen.next(p.header[i])
		}
	}
	switch {
	case len(p.config.Metrics) > 0:
		p.samples[p.column(p.config.Metrics[0])].role = primary
	case p.isPlot:
		p.gateProviders(values)
	default:
		p.gateResults(c, values)
	}
}

// gateProviders makes a primary metric of each line of a plot but the libraries
// that are there for comparison. With no other line, those are under test.
func (p *plan) gateProviders(values []int) {
	own := slices.DeleteFunc(slices.Clone(values), func(i int) bool { return p.samples[i].metric == "Diff" || isReference(p.samples[i].metric) })
	if len(own) == 0 {
		own = values
	}
	for _, i := range own {
		p.samples[i].role = primary
	}
}

// A standing is how sure a column is to hold what the benchmark measures.
type standing int

const (
	mainResult  standing = iota // a time or a rate
	statistic                   // its minimum, maximum or percentile
	unexplained                 // a number of no known kind
	aside                       // a reference, or the work around what is measured
	derived                     // a spread, an error, a ratio or a share
)

func standingOf(name string, u unit) standing {
	isSpeed := u.isSpeed() || hasDoubtfulUnit(name) || hasWord(name, timeWords, rateWords)
	switch {
	case hasWord(name, spreadWords, errorWords, ratioWords), strings.Count(name, "%") == 1:
		return derived
	case isReference(name), hasWord(name, overheadWords), hasWord(name, statisticWords) && !isSpeed:
		return aside
	case hasWord(name, statisticWords):
		return statistic
	case isSpeed:
		return mainResult
	}
	return unexplained
}

// gateResults makes primary metrics of the columns of the best standing. If all
// of those may be settings, it goes on to the next: a constant that gates does no
// harm, unless nothing else does.
func (p *plan) gateResults(c *collector, values []int) {
	units := make([]unit, len(p.header))
	var columns [derived + 1][]int
	for _, i := range values {
		s := &p.samples[i]
		units[i] = p.unitOf(c, i)
		st := standingOf(s.metric, units[i])
		columns[st] = append(columns[st], i)
		switch s.role = candidate; {
		case hasWord(s.metric, spreadWords):
			s.role, s.better = shown, Info
		case hasWord(s.metric, errorWords):
			s.role, s.better = shown, Lower
		case s.metric == "bw":
			s.role, s.better = shown, Higher
		case units[i].name == "" && hasWord(s.metric, timeWords) && len(subject(s.metric)) == 0:
			s.better = Lower
		}
	}
	// Once the config has said which way one unexplained column goes, that is the result.
	isOpen := func(i int) bool { return !c.setting("", p.samples[i].metric).isResult() }
	if chosen := slices.DeleteFunc(slices.Clone(columns[unexplained]), isOpen); len(chosen) > 0 {
		columns[unexplained] = chosen
	}
	for _, equals := range columns[:derived] {
		// Only the first few are asked, since a wide table would take quadratic time.
		sources, isSure := equals[:min(len(equals), maxColumns)], false
		for _, i := range equals {
			s := &p.samples[i]
			if !slices.ContainsFunc(sources, func(j int) bool { return restates(s.metric, units[i], p.samples[j].metric, units[j]) }) {
				s.role = primary
				isSure = isSure || !mayBeSetting(s.metric, units[i])
			}
		}
		if isSure {
			return
		}
	}
}

// restates reports whether a column may be the same measurement as its source
// again: a rate or a total beside a time, or a mean beside a median.
func restates(name string, u unit, source string, sourceUnit unit) bool {
	switch {
	case mayBeSetting(source, sourceUnit):
		return false
	case sourceUnit.isTime() && u.directionOf(name) == Higher:
		return true // see [row.gateRates]
	case sourceUnit.isTime() && (u.isRate() || u.name == "" && hasWord(name, rateWords)):
		return sourceUnit.factor < 1 && sharesSubject(name, source)
	}
	isMean := hasWord(name, middleWords) && !hasWord(name, medianWords)
	return u.base == sourceUnit.base && sharesSubject(name, source) &&
		(isMean && hasWord(source, medianWords) || hasWord(name, totalWords) && !hasWord(source, totalWords))
}

// sharesSubject reports whether a metric is of the thing that source times. So
// "ck TFLOPS" shares that of "ck us" and of "time", but not that of "load_ms".
func sharesSubject(name, source string) bool {
	return !slices.ContainsFunc(subject(source), func(word string) bool { return !slices.Contains(words(name), word) })
}

// subject returns the words in the name of a time that say what is timed.
func subject(name string) []string {
	return slices.DeleteFunc(words(name), func(word string) bool {
		return timeFactor(word) != 0 || timeWords[word] || middleWords[word] || medianWords[word] || plainWords[word]
	})
}

// mayBeSetting reports whether a time or a rate is of the kind that a benchmark
// is given: its length, the load that it offers, or its size in GFLOPs.
func mayBeSetting(name string, u unit) bool {
	return u.isSpeed() && hasWord(name, settingWords) || u.base == "req/s" ||
		u.isTime() && u.factor >= 1 && slices.Contains(words(name), "duration") ||
		u.isRate() && (strings.HasSuffix(name, "OPs") || strings.HasSuffix(name, "Gops"))
}

// unitOf returns the unit of a column, which its cells or the options may state.
func (p *plan) unitOf(c *collector, i int) unit {
	rowUnit := joinCells(p.split(p.lines[0]), p.columns(unitJob))
	return lookupUnit(cmp.Or(p.survey(i).unit, p.statedUnit(i, rowUnit), c.setting("", p.samples[i].metric).Unit))
}

func (p *plan) statedUnit(i int, rowUnit string) string {
	if p.sharesUnit[i] && rowUnit != "" {
		return rowUnit
	}
	return p.samples[i].unit
}
