package harness

import (
	"cmp"
	"strings"

	"github.com/tidwall/gjson"
)

func isGoogleBenchmark(doc gjson.Result) bool {
	return has(doc, "context", "benchmarks") || has(doc, "benchmarks.0.real_time")
}

// A googleRun is the rows of one benchmark.
type googleRun struct {
	name         string // numbered, if an earlier benchmark has the same
	native       string
	repetitions  []gjson.Result
	median, mean []gjson.Result
}

func readGoogleBenchmark(c *collector, docs []gjson.Result) {
	for _, doc := range docs {
		for _, run := range googleRuns(c, doc) {
			r := c.row(run.name)
			r.setNative(run.native)
			// Aggregates stand in only when the repetitions were not reported.
			for _, entries := range [][]gjson.Result{run.repetitions, run.median, run.mean} {
				for _, entry := range entries {
					readGoogleEntry(c, r, entry)
				}
				if len(entries) > 0 {
					break
				}
			}
		}
	}
}

func googleRuns(c *collector, doc gjson.Result) []*googleRun {
	var runs []*googleRun
	byID, seen := map[[3]string]*googleRun{}, ordinals{}
	for _, entry := range c.members(doc.Get("benchmarks")) {
		name, aggregate := googleName(entry)
		if aggregate != "" && aggregate != "median" && aggregate != "mean" {
			continue
		}
		// Two benchmarks may be registered under one name.
		id := [3]string{name, entry.Get("family_index").Raw, entry.Get("per_family_instance_index").Raw}
		run := byID[id]
		if run == nil {
			c.admit(len(runs), name)
			run = &googleRun{name: seen.next(name), native: name}
			byID[id], runs = run, append(runs, run)
		}
		switch aggregate {
		case "median":
			run.median = append(run.median, entry)
		case "mean":
			run.mean = append(run.mean, entry)
		default:
			run.repetitions = append(run.repetitions, entry)
		}
	}
	return runs
}

// googleName returns the benchmark of a row, and its statistic if it has one.
func googleName(entry gjson.Result) (name, aggregate string) {
	name = entry.Get("name").String()
	switch runName := entry.Get("run_name").Str; {
	case entry.Get("run_type").Str == "iteration":
		return cmp.Or(runName, name), ""
	case runName != "" && has(entry, "aggregate_name"):
		return runName, entry.Get("aggregate_name").String()
	}
	// Before 2018 only the suffix marked an aggregate.
	for _, statistic := range []string{"mean", "median", "stddev", "cv", "BigO", "RMS"} {
		if base, ok := strings.CutSuffix(name, "_"+statistic); ok {
			return base, statistic
		}
	}
	return name, ""
}

func readGoogleEntry(c *collector, r *row, entry gjson.Result) {
	switch {
	case entry.Get("error_occurred").Bool():
		r.fail(entry.Get("error_message").String())
		return
	case entry.Get("skipped").Bool():
		r.skip(entry.Get("skip_message").String())
		return
	}
	timeUnit, label := cmp.Or(entry.Get("time_unit").Str, "ns"), entry.Get("label").Str
	c.addField(r, entry.Get("real_time"), sample{metric: "real_time", unit: timeUnit, role: primary, label: label})
	for key, value := range c.members(entry) {
		s := sample{metric: key, label: label}
		switch key {
		case "name", "run_name", "label", "aggregate_name", "real_time", "family_index", "per_family_instance_index",
			"repetitions", "repetition_index", "threads", "iterations":
			continue
		case "cpu_time":
			s.unit = timeUnit
		case "bytes_per_second":
			s.unit = bytesRate
		case "items_per_second":
			s.unit = "items/s"
		case "allocs_per_iter":
			s.better, s.exact = Lower, true
		case "max_bytes_used", "total_allocated_bytes", "net_heap_growth":
			s.unit, s.better = bytesUnit, Lower
		}
		c.addField(r, value, s)
	}
}
