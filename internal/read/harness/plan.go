package harness

import (
	"slices"
	"strings"
)

// A job is what a column is used for.
type job int

const (
	open job = iota // not settled yet
	unused
	keyJob
	labelJob
	originJob // a label that is not shown
	runJob    // tells one repetition from the next
	checkJob
	unitJob
	metricNameJob
	valueJob
)

// A plan says how to read the rows of a table.
type plan struct {
	*table
	config  Table
	isPlot  bool
	jobs    []job
	checks  []check  // by column
	samples []sample // by column; they describe those that hold values
	// sharesUnit marks the columns that take the unit of the table or the row.
	sharesUnit []bool
}

// guessed reports whether the keys were left to the reader.
func (p *plan) guessed() bool { return len(p.config.Keys) == 0 }

func (p *plan) columns(jobs ...job) []int {
	var columns []int
	for i, j := range p.jobs {
		if slices.Contains(jobs, j) {
			columns = append(columns, i)
		}
	}
	return columns
}

// statesUnit reports whether the table says that something in it is a time or
// a rate, or has a column of units.
func (t *table) statesUnit() bool {
	for i := range t.header {
		if t.measures(i) {
			return true
		}
	}
	return t.column("unit") >= 0 || t.column("units") >= 0
}

// measures reports whether a column is known to hold times or rates. Its name
// says so even if some of its cells are garbled.
func (t *table) measures(i int) bool {
	s := t.survey(i)
	return t.content(i) == quantities || (s.texts == 0 || s.numbers != noValues) && namesSpeed(t.header[i])
}

// isResult reports whether a column holds something that was measured, if not a speed.
func (t *table) isResult(i int) bool {
	name := t.header[i]
	return t.measures(i) || t.content(i) != freeText &&
		(hasWord(name, timeWords, middleWords, countWords, errorWords, spreadWords, ratioWords) || strings.Count(name, "%") == 1)
}

// newPlan gives the columns the jobs that the config or their names state.
func newPlan(t *table, config Table, isPlot bool) *plan {
	p := &plan{table: t, config: config, isPlot: isPlot, jobs: make([]job, len(t.header)), checks: make([]check, len(t.header))}
	for j, names := range [...][]string{keyJob: config.Keys, labelJob: config.Labels, unitJob: {config.UnitColumn}, valueJob: config.Metrics} {
		for _, name := range names {
			if name != "" {
				p.jobs[t.column(name)] = job(j)
			}
		}
	}
	toolJobs := t.toolJobs()
	for i, name := range t.header {
		if p.jobs[i] != open || isPlot && t.layout == pandasLayout { // whose columns are all inputs or providers
			continue
		}
		if p.jobs[i] = toolJobs[columnID(name)]; p.jobs[i] == open {
			p.jobs[i] = p.jobByName(i)
		}
	}
	return p
}

func (p *plan) jobByName(i int) job {
	name, id, kind := p.header[i], columnID(p.header[i]), p.content(i)
	long := len(p.config.Metrics) == 0 && p.column("value") >= 0
	k := checkOf(name)
	isChoice := hasWord(name, tuningWords) && !p.isResult(i) && kind != fractions || strings.Contains(id, "best") && kind == freeText
	switch {
	case runNames[id]:
		return runJob
	case tallyNames[id], addressNames[id]:
		return unused
	case originNames[id]:
		return originJob
	case (labelNames[id] && (id != "kernelname" || i > 0) || isChoice || isPlace(name)) && len(p.config.Labels) == 0:
		return labelJob
	case k != noCheck && p.survey(i).verdicts && kind != fractions && kind != quantities,
		(k.readsNumbers() || statusNames[id]) && (kind == noValues || kind == wholeNumbers):
		p.checks[i] = k
		return checkJob
	case id == "error" && (kind == freeText || kind == noValues):
		p.checks[i] = messageCheck
		return checkJob
	case statusNames[id] && kind == freeText: // in words that are not known
		return labelJob
	case inList(id, "unit units") && p.config.UnitColumn == "" && p.config.Unit == "":
		return unitJob
	case long && inList(id, "metric metricname"):
		return metricNameJob
	case long && id == "value":
		return valueJob
	}
	return open
}

func isPlace(name string) bool { return placeNames[columnID(name)] || name == "#" }

// infer gives the other columns their jobs by where they stand, and reports
// whether that left no doubt.
func (p *plan) infer() bool {
	return (len(p.config.Metrics) > 0 || p.assignValues()) && p.assignRest()
}

// assignValues marks the columns that certainly hold results.
func (p *plan) assignValues() bool {
	first, _ := p.providers()
	if !p.isPlot {
		first = len(p.header)
		for i, name := range p.header {
			if p.jobs[i] == open && (p.measures(i) || p.content(i) != freeText && hasWord(name, timeWords, middleWords, countWords, rateWords)) {
				p.jobs[i] = valueJob
			}
		}
	}
	if first == len(p.header) && !slices.Contains(p.jobs, valueJob) {
		var ok bool
		if first, ok = p.firstValueColumn(p.jobs); !p.guessed() {
			first = 0
		} else if !ok {
			return false
		}
	}
	for _, i := range p.columns(open) {
		if i >= first && p.content(i) != freeText {
			p.jobs[i] = valueJob
		} else if p.guessed() && first < len(p.header) {
			p.jobs[i] = keyJob
		}
	}
	return slices.Contains(p.jobs, valueJob)
}

// assignRest takes the columns before the first result for keys, and those
// after it for further results and labels.
func (p *plan) assignRest() bool {
	first, moreValues := slices.Index(p.jobs, valueJob), len(p.config.Metrics) == 0
	for _, i := range p.columns(open) {
		id, kind, isResult := columnID(p.header[i]), p.content(i), p.isResult(i)
		mayBeKey := p.guessed() && !isResult
		switch {
		case kind == noValues && (i > first || isResult):
			p.jobs[i] = unused
		case mayBeKey && i < first && kind == fractions && moreValues:
			return false
		case mayBeKey && i < first && (kind != fractions || !hasWord(p.header[i], statisticWords, overheadWords, totalWords)),
			mayBeKey && kind != fractions && (rowNames[id] || problemNames[id]),
			// True and false may be a check of any name, so a change must not pass as a label.
			mayBeKey && p.survey(i).booleans > 0,
			mayBeKey && kind == freeText && !slices.Contains(p.jobs, keyJob):
			p.jobs[i] = keyJob
		case kind == freeText && p.guessed():
			p.jobs[i] = labelJob
		case kind != freeText && moreValues && (i > first || isResult):
			p.jobs[i] = valueJob
		default:
			p.jobs[i] = unused
		}
	}
	return true
}
