package harness

import (
	"cmp"
	"slices"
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

// gateResults makes a primary metric of each column that is the time of another
// implementation, or of each rate if there is no time. Other statistics of the
// same timing are not. A column that may be a setting gates too, but never alone:
// that would let any change pass.
func (p *plan) gateResults(c *collector, values []int) {
	var main, sides []int
	hasMedian := slices.ContainsFunc(values, func(i int) bool { return hasWord(p.header[i], medianWords) })
	hasTime := slices.ContainsFunc(values, func(i int) bool {
		name, u := p.samples[i].metric, p.unitOf(c, i)
		return u.isTime() && !mayBeSetting(name, u) && !hasWord(name, sideWords, spreadWords, errorWords)
	})
	hasSetting := false
	for _, i := range values {
		s, name, u := &p.samples[i], p.samples[i].metric, p.unitOf(c, i)
		switch s.role = candidate; {
		case hasWord(name, spreadWords):
			s.role, s.better = shown, Info
		case hasWord(name, errorWords):
			s.role, s.better = shown, Lower
		case name == "bw":
			s.role, s.better = shown, Higher
		case hasWord(name, sideWords), isReference(name), hasMedian && hasWord(name, middleWords) && !hasWord(name, medianWords):
			if u.isSpeed() || hasWord(name, timeWords) || isDigits(name[min(1, len(name)):]) {
				sides = append(sides, i)
			}
		case mayBeSetting(name, u) && (u.isTime() || !hasTime):
			s.role, hasSetting = primary, true
		case hasDoubtfulUnit(p.header[i]) && u.name == "":
			s.role = primary
		default:
			main = append(main, i)
		}
	}
	if len(main) == 0 && hasSetting {
		main = sides
	}
	if len(main) > 0 {
		p.gateBest(c, main)
	}
}

// gateBest gates the times among some columns, or else the rates. With no time
// of a single call, a column with no unit may be the result, and gates as well.
func (p *plan) gateBest(c *collector, columns []int) {
	best := p.unitOf(c, slices.MaxFunc(columns, func(a, b int) int { return p.unitOf(c, a).rank() - p.unitOf(c, b).rank() }))
	timesCalls := best.isTime() && best.factor < 1
	// Once the config has said which way one unknown column goes, that is the result.
	chosen := func(i int) bool { return c.setting("", p.samples[i].metric).isResult() }
	anyChosen := slices.ContainsFunc(columns, chosen)
	for _, i := range columns {
		s, u := &p.samples[i], p.unitOf(c, i)
		switch {
		case best.isSpeed() && u.base == best.base:
		case timesCalls:
			continue
		case best.isRate() && u.name == "" && hasWord(s.metric, timeWords):
			s.better = Lower
		case u.isRate() && u.directionOf(s.metric) == "", !u.isSpeed() && hasWord(s.metric, rateWords):
		case best.isSpeed(), anyChosen && !chosen(i), hasWord(s.metric, ratioWords) && len(columns) > 1:
			continue
		}
		s.role = primary
	}
}

// mayBeSetting reports whether a time or a rate is of the kind that a load test
// is given: its length, or the load that it offers.
func mayBeSetting(name string, u unit) bool {
	return u.isSpeed() && hasWord(name, settingWords) || u.base == "req/s" || u.isTime() && u.factor >= 1 && slices.Contains(words(name), "duration")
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

// rank puts times before rates, and rates before the rest.
func (u unit) rank() int {
	switch {
	case u.isTime():
		return 2
	case u.isRate():
		return 1
	}
	return 0
}
