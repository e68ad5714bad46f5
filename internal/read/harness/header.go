package harness

import (
	"slices"
	"strings"
)

// This file finds the unit that the name of a column states.

// cutBrackets splits "Triton (GB/s)" or "time [ms]".
func cutBrackets(name string) (base, inside string, ok bool) {
	closer := name[max(len(name)-1, 0):]
	if closer != ")" && closer != "]" {
		return name, "", false
	}
	for i, depth := len(name)-1, 0; i > 0; i-- {
		switch name[i] {
		case ')', ']':
			depth++
		case '(', '[':
			if depth--; depth == 0 {
				return strings.TrimSpace(name[:i]), strings.TrimSpace(name[i+1 : len(name)-1]), true
			}
		}
	}
	return name, "", false
}

// headerUnit splits a column's name into its metric and the unit that it states.
func headerUnit(name string) (metric, unit string) {
	if base, inside, ok := cutBrackets(name); ok {
		if unit = labelUnit(inside); unit != "" {
			return strings.TrimRight(base, "_"), unit
		}
	}
	return name, unitInName(name)
}

func nameParts(name string) []string {
	return strings.FieldsFunc(strings.ReplaceAll(name, " / ", "/"), func(r rune) bool { return r == ' ' || r == '_' || r == '-' })
}

// unitInName finds a time or a rate among the words of a name such as fwd_ms,
// "avg GB/s" or tok_s.
func unitInName(name string) string {
	parts := nameParts(name)
	n := len(parts)
	if n == 0 {
		return ""
	}
	first, last := parts[0], parts[n-1]
	what, per, _ := strings.Cut(last, "/")
	switch {
	case name == "us1" || name == "us2": // the stages of aiter's fused MoE
		return "us"
	case per != "" && hasWord(what, timeWords, middleWords): // time/ms
		return timeOrNothing(per)
	case n > 1 && strings.EqualFold(parts[n-2], "per"):
		last = strings.Join(parts[max(n-3, 0):], " ")
	case n > 1 && timeFactor(last) != 0:
		return trailingUnit(parts)
	}
	for _, text := range []string{last, first} {
		// Alone, S, H and min are sizes and statistics, and flops is a count.
		vague := inList(strings.ToLower(text), "s h min ps flops") || n > 1 && isPeriod(text)
		if lookupUnit(text).isSpeed() && !vague {
			return text
		}
	}
	return ""
}

func timeOrNothing(text string) string {
	if timeFactor(text) == 0 {
		return ""
	}
	return text
}

// trailingUnit reads a name that ends in a unit of time. That may be a time, as
// in latency_sec, or a rate that has lost its slash, as in tokens_sec. Where the
// other words do not say which, there is no unit.
func trailingUnit(parts []string) string {
	n := len(parts)
	rest, counted, last := strings.Join(parts[:n-1], " "), parts[n-2], parts[n-1]
	onlyStatistics := !slices.ContainsFunc(words(rest), func(word string) bool {
		return !hasWord(word, middleWords, medianWords, statisticWords, overheadWords, totalWords, spreadWords) && word != "in"
	})
	switch lower := strings.ToLower(last); {
	case inList(lower, "h min ps") || last == "S":
		return ""
	case hasWord(rest, timeWords):
		return last
	case isCounted(counted) && isPeriod(last):
		return counted + "/" + last
	case isCounted(counted) && strings.HasSuffix(counted, "s") && timeFactor(last) < 1: // ops_ms
		return ""
	case !isPeriod(last), onlyStatistics && (last != "s" || hasWord(rest, middleWords)):
		return last
	}
	return ""
}

// isPeriod reports whether a unit of time is spelled as it is after "per".
func isPeriod(text string) bool {
	return inList(strings.ToLower(text), "s sec second minute hr hour day")
}

// isCounted reports whether a word names something that is counted far more
// often than it is timed.
func isCounted(word string) bool {
	return !inList(strings.ToLower(word), "t op request") &&
		inList(rateUnit(word, seconds).base, "B/s FLOP/s ops/s tok/s req/s items/s elements/s samples/s images/s img/s frames/s it/s iters/s rows/s")
}

// hasDoubtfulUnit reports whether a name such as updates_sec holds either a time
// or a rate, and does not say which.
func hasDoubtfulUnit(name string) bool {
	parts := words(name)
	if len(parts) < 2 || timeFactor(parts[len(parts)-1]) == 0 || inList(parts[len(parts)-1], "s h min ps day") && !strings.HasSuffix(name, "_s") {
		return false
	}
	_, unit := headerUnit(name)
	return unit == ""
}

var labelSeparator = lazyRegexp(` / | \| | or | and | & |, `)

// unitsListed counts the different times and rates in a label such as "ms / TFLOPS".
func unitsListed(label string) int {
	seen := map[string]bool{}
	for _, part := range labelSeparator().Split(label, 8) {
		if u := lookupUnit(soleUnit(part)); u.isSpeed() {
			seen[u.name] = true
		}
	}
	return len(seen)
}

// labelUnit finds the unit in the label of an axis, such as "ms" or "Time (ms)".
// A label that lists several has none.
func labelUnit(label string) string {
	if unit := soleUnit(label); unit != "" && unitsListed(label) <= 1 {
		return unit
	}
	return ""
}

func soleUnit(label string) string {
	base, inside, _ := cutBrackets(label)
	last := label[strings.LastIndexByte(label, ' ')+1:]
	if last != label && (timeFactor(last) != 0 || containsAny(label, " / ", " per ")) { // in "tokens / sec", the last word is no time
		last = unitInName(label)
	}
	for _, text := range []string{inside, last, base} {
		if lookupUnit(text).known && !inList(text, "min B") {
			return text
		}
	}
	return ""
}

// namesSpeed reports whether a column's name says that it holds times or rates.
func namesSpeed(name string) bool {
	_, unit := headerUnit(name)
	return unit != "" && lookupUnit(unit).isSpeed() || hasDoubtfulUnit(name)
}

// namesUnit reports whether one of the cells names a column of times or rates.
func namesUnit(cells []string) bool { return slices.ContainsFunc(cells, namesSpeed) }
