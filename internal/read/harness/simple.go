package harness

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"
)

// The simple format is an array of {name, unit, value}, or one such object a
// line. It is also github-action-benchmark's custom JSON.

func isSimple(doc gjson.Result) bool {
	first := firstRecord(doc)
	hasOutcome := has(first, "value") || has(first, "error") || has(first, "skipped")
	if !doc.IsArray() { // with any less, it is more likely a line of a JSON log
		return has(first, "unit", "value") || has(first, "unit", "name") && hasOutcome
	}
	return has(first, "unit", "value") || has(first, "name") && (hasOutcome || has(first, "unit"))
}

func readSimple(c *collector, docs []gjson.Result) {
	for entry := range c.records(docs) {
		if !entry.IsObject() {
			c.stop(fmt.Errorf(`%s is not an object with "name", "unit" and "value"`, oneLine(clip(entry.Raw))))
			return
		}
		readSimpleEntry(c, entry)
	}
}

func readSimpleEntry(c *collector, entry gjson.Result) {
	r := c.row(entry.Get("name").String())
	switch failure, skip := entry.Get("error"), entry.Get("skipped"); {
	case failure.Str != "" || failure.Type == gjson.True:
		r.fail(failure.Str)
		return
	case skip.Str != "" || skip.Type == gjson.True:
		r.skip(skip.Str)
		return
	}
	s := sample{
		unit: entry.Get("unit").String(), label: entry.Get("label").String(), exact: entry.Get("exact").Bool(),
		better: Direction(strings.ToLower(entry.Get("better").String())), role: primary,
	}
	if err := s.better.validate(); err != nil {
		c.stop(fmt.Errorf("%q: %w", clip(r.name), err))
	}
	u := lookupUnit(s.unit)
	s.metric = cmp.Or(entry.Get("metric").String(), metricFor(u))
	value := entry.Get("value")
	if _, ok := number(value); ok && u.isRate() {
		s.role = candidate // a rate beside a time is the same measurement again
	}
	c.addField(r, value, s)
}

// metricFor names a metric that has only a unit, so that the name outlasts a
// change of prefix.
func metricFor(u unit) string {
	switch u.base {
	case seconds:
		return "time"
	case bytesUnit:
		return "size"
	case bytesRate:
		return "bandwidth"
	case flopsRate:
		return "flops"
	case "":
		return "value"
	}
	return u.base
}
