package harness

import (
	"cmp"
	"slices"
)

// describeValues gives each column of results its metric, unit and role.
func (p *plan) describeValues(config Table, isPlot bool) {
	p.samples, p.sharesUnit = make([]sample, len(p.header)), make([]bool, len(p.header))
	values := p.columns(valueJob)
	firstProvider, plotUnit := p.providers()
	taken := map[string]int{}
	for _, i := range values {
		s := &p.samples[i]
		s.metric, s.unit = headerUnit(p.header[i])
		if isPlot && i >= firstProvider {
			s.metric, _, _ = cutBrackets(p.header[i])
			s.unit = plotUnit
		}
		p.sharesUnit[i] = s.unit == "" && !hasWord(s.metric, errorWords+" speedup bw")
		if p.sharesUnit[i] {
			s.unit = config.Unit
		}
		taken[s.metric]++
	}
	seen := ordinals{}
	for _, i := range values {
		if s := &p.samples[i]; taken[s.metric] > 1 { // "fwd (ms)" beside "fwd (TFLOPS)"
			s.metric = seen.next(p.header[i])
		}
	}
	if len(config.Metrics) > 0 {
		p.samples[p.column(config.Metrics[0])].role = primary
	} else {
		p.assignRoles(values, isPlot)
	}
}

// assignRoles makes a primary metric of each column that is the time of another
// implementation, or of each rate if there is no time. Other statistics of the
// same timing are not.
func (p *plan) assignRoles(values []int, isPlot bool) {
	var main []int
	hasMedian := slices.ContainsFunc(values, func(i int) bool { return hasWord(p.header[i], "median med p50") })
	for _, i := range values {
		s, name := &p.samples[i], p.samples[i].metric
		switch {
		case isPlot && name != "Diff" && !isReference(name):
			main = append(main, i)
		case isPlot:
			s.role = shown
		case hasWord(name, spreadWords):
			s.better = Info
		case hasWord(name, errorWords):
			s.better = Lower
		case name == "bw":
			s.better = Higher
		case hasWord(name, sideWords), isReference(name), hasMedian && hasWord(name, "mean avg average"):
			s.role = candidate
		default:
			s.role, main = candidate, append(main, i)
		}
	}
	if len(main) == 0 {
		if isPlot { // with nothing to compare them with, the libraries are under test
			main = values
		} else {
			return
		}
	}
	best := slices.MaxFunc(main, func(a, b int) int { return p.rank(a) - p.rank(b) })
	for _, i := range main {
		if isPlot || i == best || p.rank(best) > 0 && p.unitOf(i).base == p.unitOf(best).base {
			p.samples[i].role = primary
		}
	}
}

// unitOf returns the unit of a column, which its cells may state.
func (p *plan) unitOf(i int) unit {
	for _, cells := range p.rows {
		if _, written, ok := readNumber(cells[i]); ok {
			return lookupUnit(cmp.Or(written, p.statedUnit(i, p.joined(cells, unitJob))))
		}
	}
	return lookupUnit(p.samples[i].unit)
}

func (p *plan) statedUnit(i int, rowUnit string) string {
	if p.sharesUnit[i] && rowUnit != "" {
		return rowUnit
	}
	return p.samples[i].unit
}

func (p *plan) rank(i int) int {
	switch u := p.unitOf(i); {
	case u.isTime():
		return 2
	case u.isRate():
		return 1
	}
	return 0
}
