package config

import (
	"slices"
	"strings"
	"time"

	"github.com/org/magpie-action/internal/glob"
)

// DefaultGate returns the policy of a file that has no gate block.
func DefaultGate() Gate {
	return Gate{
		Threshold:      0.05,
		FalseAlarmRate: 0.01,
		MaxPairs:       200,
		MaxTime:        20 * time.Minute,
		OnInconclusive: "warn",
		OnRemoved:      "fail",
		OnChanged:      "warn",
	}
}

// For returns the policy of one metric of one case: the gate's threshold with
// the matching rules laid over it in order. Its ReportOnly is nil unless a
// rule sets it.
func (g Gate) For(caseID, metric string) Rule {
	folded := Rule{Match: caseID, Metric: metric, Threshold: g.Threshold}
	for _, r := range g.Rules {
		if !glob.Name(r.Match, caseID) || r.Metric != "" && !glob.Name(r.Metric, metric) {
			continue
		}
		if r.Threshold != 0 {
			folded.Threshold = r.Threshold
		}
		if r.MinDelta != (Quantity{}) {
			folded.MinDelta = r.MinDelta
		}
		if r.ReportOnly != nil {
			folded.ReportOnly = r.ReportOnly
		}
	}
	return folded
}

func readGate(v value) Gate {
	// A misspelt key here would leave the gate laxer than its owner believes.
	v.strict = true
	g := DefaultGate()
	action := oneOf("warn", "fail")
	v.fields(fields{
		"threshold":        set(&g.Threshold, value.percent),
		"false_alarm_rate": set(&g.FalseAlarmRate, readFalseAlarmRate),
		"max_pairs":        set(&g.MaxPairs, between(1, 100_000)),
		"max_time":         set(&g.MaxTime, value.duration),
		"on_inconclusive":  set(&g.OnInconclusive, action),
		"on_removed":       set(&g.OnRemoved, action),
		"on_changed":       set(&g.OnChanged, action),
		"rules":            set(&g.Rules, listOf(readRule)),
	})
	if len(g.Rules) > maxRules {
		v.errorf("gate has more rules than the limit of %d: cover several cases with a *", maxRules)
	}
	return g
}

func readFalseAlarmRate(v value) float64 {
	rate := v.percent()
	if rate > 0.5 {
		v.invalid("use at most 50%%")
	}
	return rate
}

func readRule(v value) Rule {
	v.key = "a rule"
	r := Rule{Match: "*"}
	problems := len(v.l.problems)
	got := v.fields(fields{
		"match":       set(&r.Match, value.trimmed),
		"metric":      set(&r.Metric, value.trimmed),
		"threshold":   set(&r.Threshold, value.percent),
		"min_delta":   set(&r.MinDelta, readQuantity),
		"report_only": set(&r.ReportOnly, optional(value.boolean)),
	})
	_, hasMatch := got["match"]
	switch {
	case len(v.l.problems) > problems:
	case r.Match == "" || !hasMatch && r.Metric == "":
		v.errorf(`the rule names no cases: add match or metric, or match: "*" for all`)
	case r.Threshold == 0 && r.MinDelta == Quantity{} && r.ReportOnly == nil:
		v.errorf("the rule changes nothing: add threshold, min_delta or report_only")
	}
	return r
}

// checkRulesMatch warns of rules that cannot apply to the cases of any kernel.
func checkRulesMatch(gate value, kernels []Kernel) {
	rules, ok := gate.get("rules")
	if !ok || len(kernels) == 0 || len(gate.l.problems) > 0 {
		return
	}
	for _, rule := range rules.items() {
		v, ok := rule.get("match")
		if !ok {
			continue
		}
		match := v.trimmed()
		start, _, open := strings.Cut(match, "*")
		if !slices.ContainsFunc(kernels, func(k Kernel) bool {
			return match == k.ID && len(k.Matrix) == 0 || strings.HasPrefix(start, k.ID+"/") || open && strings.HasPrefix(k.ID, start)
		}) {
			v.warnf(`match %s fits no case: a case's id is KERNEL/NAME, so "KERNEL/*" matches all of a kernel's`, quote(match))
		}
	}
}
