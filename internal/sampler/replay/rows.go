package replay

import (
	"fmt"

	"github.com/org/magpie-action/report"
)

// A section is the rows that count the same event.
type section struct {
	title string
	rows  []row
}

type row struct {
	name string
	scenario
	counts    func(trial) bool
	must, aim target
	oursOnly  bool // the other rules cannot judge this scenario
}

// A target bounds the sampler's figures on a row. A zero field asks nothing.
type target struct {
	atMost, atLeast float64 // the rate of the row's event
	runs            float64 // the mean runs, as a share of the reference rule's
	pairs           int     // the median pairs of the changed case
}

// wide is the number of cases in a large suite.
const wide = 200

func sections() ([]section, error) {
	var traces []row
	for _, name := range traceNames {
		n, err := recorded(name)
		if err != nil {
			return nil, err
		}
		traces = append(traces, row{name: name, scenario: scenario{noise: n}})
	}
	return []section{
		{"Unchanged code: blocked", unchangedRows(traces)},
		{"Slower code: named as a regression", slowerRows(traces)},
		{"Median slower by the threshold or more: called ok", borderRows(traces)},
		{"The interval holds the true change", coverageRows(traces)},
	}, nil
}

func unchangedRows(traces []row) []row {
	rows := append([]row{}, traces...)
	add := func(name string, s scenario) { rows = append(rows, row{name: name, scenario: s}) }
	add("Drift of 1% a run", scenario{noise: drifting(0.01)})
	add("Slow first runs", scenario{noise: slowStart()})
	add("Two speeds, drawn for each process", scenario{noise: twoSpeeds()})
	add("Period of 2 runs", scenario{noise: periodic(2)})
	add("Period of 4 runs", scenario{noise: periodic(4)})
	add("Heavy tails", scenario{noise: heavyTailed()})
	add("Timer that ticks every 10%", scenario{noise: steady(0.05), tick: 0.1})
	add("200 cases, independent 10% noise", scenario{noise: steady(0.1), cases: wide})
	add("200 cases, 10% noise shared", scenario{noise: correlated(background, 0.1), cases: wide})
	add("200 cases, caches 1% apart", scenario{noise: steady(background), cases: wide, cacheOffset: 0.01})
	add("200 cases, caches 1.5% apart", scenario{noise: steady(background), cases: wide, cacheOffset: 0.015})
	for i := range rows {
		rows[i].counts = func(t trial) bool { return t.blocked }
		rows[i].must = target{atMost: falseAlarmRate}
	}
	last := &rows[len(rows)-1]
	last.must, last.aim = target{}, last.must
	return rows
}

func slowerRows(traces []row) []row {
	var rows []row
	for _, r := range traces {
		r.name, r.change = r.name+", 10% slower", slower(0.1)
		r.must, r.aim = target{atLeast: 0.96, runs: 1}, target{atLeast: 0.99, runs: 0.5}
		rows = append(rows, r)
	}
	rows = append(rows, row{
		name:     "One of 200 cases 10% slower",
		scenario: scenario{noise: steady(background), cases: wide, change: slower(0.1)},
		must:     target{atLeast: 0.99, pairs: 20},
	}, row{
		name:     "The same, caches 1% apart",
		scenario: scenario{noise: steady(background), cases: wide, change: slower(0.1), cacheOffset: 0.01},
	}, row{
		name:     "Period of 2 runs, 10% slower",
		scenario: scenario{noise: periodic(2), change: slower(0.1)},
	}, row{
		name:     "70% of runs 30% slower",
		scenario: scenario{noise: steady(background), change: sometimes(0.7, 0.3, 0)},
	})
	for i := range rows {
		rows[i].counts = func(t trial) bool { return t.verdict == report.Regression }
	}
	return rows
}

func borderRows(traces []row) []row {
	var rows []row
	for _, r := range traces {
		r.name, r.change = r.name+", 5% slower", slower(threshold)
		rows = append(rows, r)
	}
	add := func(name string, s scenario) { rows = append(rows, row{name: name, scenario: s}) }
	add("2% noise, 5% slower", scenario{noise: steady(background), change: slower(threshold)})
	add("Period of 2 runs, 5% slower", scenario{noise: periodic(2), change: slower(threshold)})
	add("52% of runs 30% slower", scenario{noise: steady(0.005), change: sometimes(0.52, 0.3, 0)})
	add("55% of runs 7% slower, the rest 25% faster", scenario{noise: steady(0.005), change: sometimes(0.55, 0.07, -0.25)})
	for i := range rows {
		rows[i].counts = func(t trial) bool { return t.verdict == report.OK || t.verdict == report.Improvement }
		rows[i].must = target{atMost: 0.05}
	}
	return rows
}

func coverageRows(traces []row) []row {
	changes := []float64{0.1, 0.03, 0, -0.1}
	var rows []row
	for i, r := range append(traces[:len(traces):len(traces)], row{name: "2% noise", scenario: scenario{noise: steady(background)}}) {
		for _, change := range []float64{changes[i%len(changes)], threshold} {
			covered := r
			covered.name, covered.change = fmt.Sprintf("%s, %+.0f%%", r.name, 100*change), slower(change)
			covered.counts = func(t trial) bool { return t.interval != nil && t.interval[0] <= change && change <= t.interval[1] }
			covered.must, covered.oursOnly = target{atLeast: 0.95}, true
			rows = append(rows, covered)
		}
	}
	return rows
}
