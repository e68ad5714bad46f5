package harness

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strings"
)

// In bench_pattern, the group value holds a number, and value_NAME a number of
// the metric NAME. unit and unit_NAME hold their units, metric names the metric
// of value, and label the implementation. Every other named group is part of
// the benchmark's name.

func compilePattern(expr string) (*regexp.Regexp, error) {
	if _, err := regexp.Compile(expr); err != nil {
		return nil, err // without the flag below in its message
	}
	re, err := regexp.Compile("(?m)" + expr)
	if err == nil && !slices.ContainsFunc(re.SubexpNames(), isValueGroup) {
		return nil, errors.New(`it needs a group for the number, such as (?P<value>\S+)`)
	}
	return re, err
}

func isValueGroup(group string) bool { return group == "value" || strings.HasPrefix(group, "value_") }

func isNameGroup(group string) bool {
	kind, _, _ := strings.Cut(group, "_")
	return group != "" && kind != "value" && kind != "unit" && group != "metric" && group != "label"
}

func matchesPattern(in *input) bool {
	if in.opts.Pattern == "" {
		return false
	}
	re, err := compilePattern(in.opts.Pattern)
	return err == nil && re.MatchString(in.text)
}

func readRegex(c *collector, in *input) {
	re, err := compilePattern(c.opts.Pattern)
	if err != nil {
		c.stop(configErrorf("bench_pattern: %v", err))
		return
	}
	matches := re.FindAllStringSubmatchIndex(in.text, maxRecords+1)
	if len(matches) > maxRecords {
		c.stop(errors.New("bench_pattern matches more than a million times: make it narrower"))
	}
	match := make([]string, re.NumSubexp()+1)
	for _, at := range matches {
		for i := range match {
			match[i] = in.text[max(at[2*i], 0):max(at[2*i+1], 0)]
		}
		if c.err == nil {
			readMatch(c, re.SubexpNames(), match)
		}
	}
}

func readMatch(c *collector, groups, match []string) {
	// Alternatives may each have a group of the same name.
	text := func(group string) string {
		for i, name := range groups {
			if name == group && match[i] != "" {
				return strings.TrimSpace(match[i])
			}
		}
		return ""
	}
	var keys []pair
	for i, group := range groups {
		if isNameGroup(group) && group != "name" && match[i] != "" {
			keys = append(keys, pair{group, strings.TrimSpace(match[i])})
		}
	}
	name := joinName(text("name"), joinPairs(keys))
	if c.source.key != "" && c.byName[oneLine(name)] != nil {
		return // a loose pattern matches progress on standard error too
	}
	r := c.row(name)
	for i, group := range groups {
		if !isValueGroup(group) || match[i] == "" {
			continue
		}
		suffix := strings.TrimPrefix(group, "value")
		s := sample{unit: text("unit" + suffix), label: text("label"), role: candidate, mayBeGiven: true}
		_, written := splitNumber(match[i])
		s.metric = cmp.Or(strings.TrimPrefix(suffix, "_"), text("metric"), metricFor(lookupUnit(cmp.Or(written, s.unit))))
		if suffix == "" && text("metric") == "" {
			s.role = primary
		}
		var style numberStyle
		style.observe(match[i])
		c.addText(r, match[i], style, s)
	}
}
