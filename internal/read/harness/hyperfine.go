package harness

import (
	"cmp"
	"iter"

	"github.com/tidwall/gjson"

	"github.com/org/magpie-action/report"
)

// hyperfine 1 puts the statistics in each result, and hyperfine 2 puts them
// under summary. Both give the same names here.

// temporarySuffix matches the end of what mktemp -t bench.XXXXXX or /tmp/out.$$ gives.
var temporarySuffix = lazyRegexp(`(\btmp/[\w-]+\.)(?:[A-Za-z0-9]{6,}|\d+)\b`)

func isHyperfine(doc gjson.Result) bool { return has(doc, "results.0.command") }

func readHyperfine(c *collector, docs iter.Seq[gjson.Result]) {
	for doc := range docs {
		seen := ordinals{}
		for _, result := range c.members(doc.Get("results")) {
			// A command given a name may hide the parameters that it ran with.
			var parameters []pair
			for key, value := range c.members(result.Get("parameters")) {
				parameters = append(parameters, pair{key, value.String()})
			}
			name := cmp.Or(result.Get("name").Str, result.Get("command").String())
			// Commands that differ only in what is left out must still be numbered.
			name = temporarySuffix().ReplaceAllString(c.withoutPaths(name), "${1}X")
			r := c.variant(name+seen.suffix(name+"\n"+joinPairs(parameters)), parameters...)
			if summary := result.Get("summary"); summary.Exists() {
				checkExitCodes(c, r, result.Get("measurements.#.exit_code"))
				readHyperfineSummary(c, r, summary)
				continue
			}
			checkExitCodes(c, r, result.Get("exit_codes"))
			c.addStatistics(r, result, seconds)
			c.addField(r, result.Get("user"), sample{metric: "user", unit: seconds})
			c.addField(r, result.Get("system"), sample{metric: "system", unit: seconds})
			for _, bytes := range c.members(result.Get("memory_usage_byte")) {
				c.addField(r, bytes, peakMemory)
			}
		}
	}
}

var peakMemory = sample{metric: "memory", unit: bytesUnit, better: Lower}

// checkExitCodes undoes --ignore-failure, which times a crash like any other run.
func checkExitCodes(c *collector, r *row, codes gjson.Result) {
	for _, code := range c.members(codes) {
		if code.Type == gjson.Null {
			r.fail(report.FaultCrash, "a run was killed by a signal")
		} else if code.Int() != 0 {
			r.fail(report.FaultCrash, "a run exited with status "+code.String())
		}
	}
}

func readHyperfineSummary(c *collector, r *row, summary gjson.Result) {
	wall := summary.Get("time_wall_clock")
	c.addStatistics(r, wall, cmp.Or(wall.Get("unit").Str, seconds))
	for key, stats := range c.members(summary) {
		unit := stats.Get("unit").Str
		switch key {
		case "time_wall_clock":
		case "time_user", "time_system":
			c.addField(r, stats.Get("mean"), sample{metric: key[len("time_"):], unit: cmp.Or(unit, seconds)})
		case "memory_peak_resident":
			c.addField(r, stats.Get("median"), peakMemory)
		default:
			c.addField(r, stats.Get("median"), sample{metric: key, unit: unit})
		}
	}
}
