package harness

import (
	"math"
	"slices"
	"strings"
	"unicode"
)

// words splits a name into its words, in lower case.
func words(name string) []string {
	return strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
}

// columnID is the same for Kernel_Name, kernelName and "Kernel Name".
func columnID(name string) string { return strings.Join(words(name), "") }

// hasWord reports whether one of the words of name is in a list set apart by spaces.
func hasWord(name, list string) bool {
	return slices.ContainsFunc(words(name), func(word string) bool { return inList(word, list) })
}

func inList(word, list string) bool {
	for item := range strings.SplitSeq(list, " ") {
		if item == word {
			return true
		}
	}
	return false
}

// What the names of columns commonly mean.
const (
	timeWords     = "time latency duration elapsed runtime wall median med mean avg average"
	spreadWords   = "std stddev stdev sd variance noise cv iqr"
	errorWords    = "err error diff errratio err1 err2"
	sideWords     = "min max best worst total compile warmup setup timeout host cpu p5 p10 p20 p25 p75 p80 p90 p95 p99 p999 us1 us2"
	rowNames      = "name benchmark case test"
	nameColumns   = rowNames + " op operation kernel shape dtype size m n k batch batchsize seqlen threads"
	labelColumns  = "kernelname kernelname1 kernelname2 kernelid solidx solutionindex libtype splitk kbatch instance bestconfig algo label"
	statusColumns = "status disposition result check valid passed correct"
	// These differ from one run to the next, so they must not reach a name.
	volatileColumns = "iterations iters iter samples runs run rep reps repetition trial pid processid timestamp date datetime " +
		"host hostname commit sha version build note notes comment comments runid gitsha gitcommit commithash buildid buildnumber buildcommit"
)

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
	return name, unitInName(strings.ReplaceAll(name, " / ", "/"))
}

// unitInName finds a time or a rate among the words of a name such as fwd_ms,
// "avg GB/s" or tok_s.
func unitInName(name string) string {
	parts := strings.FieldsFunc(name, func(r rune) bool { return r == ' ' || r == '_' || r == '-' })
	n := len(parts)
	if n == 0 {
		return ""
	}
	last := parts[n-1]
	if name == "us1" || name == "us2" { // the stages of aiter's fused MoE
		return "us"
	}
	if what, per, ok := strings.Cut(last, "/"); ok && hasWord(what, timeWords) { // time/ms
		if timeFactor(per) == 0 {
			return ""
		}
		return per
	}
	candidates := []string{last, parts[0]}
	switch {
	case n > 2 && strings.EqualFold(parts[n-2], "per"):
		candidates = []string{strings.Join(parts[n-3:], " "), parts[0]}
	case n > 1 && timeFactor(last) == 1 && isCounted(parts[n-2]): // gb_s, but not fwd_s
		return parts[n-2] + "/s"
	}
	for _, text := range candidates {
		// Alone, S, H and min are sizes and statistics, and flops is a count.
		vague := inList(strings.ToLower(text), "s h min ps flops") && (text != "s" || n == 1 || !hasWord(name, timeWords))
		if lookupUnit(text).direction() != "" && !vague {
			return text
		}
	}
	return ""
}

// isCounted reports whether a word names something that rates count.
func isCounted(word string) bool {
	return inList(rateUnit(word, seconds).base, "B/s FLOP/s ops/s tok/s req/s items/s elements/s samples/s images/s img/s frames/s it/s iters/s rows/s")
}

var labelSeparator = lazyRegexp(` / | \| | or | and | & |, `)

// unitsListed counts the different times and rates in a label such as "ms / TFLOPS".
func unitsListed(label string) int {
	seen := map[string]bool{}
	for _, part := range labelSeparator().Split(label, 8) {
		if u := lookupUnit(soleUnit(part)); u.direction() != "" {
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
	if containsAny(label, " / ", " per ") { // in "tokens / sec", the last word is no time
		last = unitInName(strings.ReplaceAll(label, " / ", "/"))
	}
	for _, text := range []string{inside, last, base} {
		if lookupUnit(text).known && !inList(text, "min B") {
			return text
		}
	}
	return ""
}

// namesUnit reports whether one of the cells names a column of times or rates.
func namesUnit(cells []string) bool {
	return slices.ContainsFunc(cells, func(name string) bool {
		_, unit := headerUnit(name)
		return unit != "" && lookupUnit(unit).direction() != ""
	})
}

// column returns the index of the column with this name, or -1. Failing an
// exact match it overlooks case, punctuation and a unit in brackets.
func (t *table) column(name string) int {
	if i := slices.Index(t.header, name); i >= 0 {
		return i
	}
	id := columnID(name)
	return slices.IndexFunc(t.header, func(header string) bool {
		base, _, _ := cutBrackets(header)
		return id != "" && (columnID(header) == id || columnID(base) == id)
	})
}

// A content is what the cells of a column hold.
type content int

const (
	noValues content = iota
	wholeNumbers
	fractions
	quantities // numbers with a unit of time or rate
	freeText
)

func (t *table) content(column int) content {
	if t.contents == nil {
		for i := range t.header {
			t.contents = append(t.contents, t.findContent(i))
		}
	}
	return t.contents[column]
}

func (t *table) findContent(column int) content {
	kind, texts, numbers := noValues, 0, 0
	for _, cells := range t.rows {
		cell := cells[column]
		if isMissing(cell) || outcome(cell) != "" {
			continue
		}
		value, unit, ok := readNumber(cell)
		if ok && unit == "" && t.decimalCommas {
			value, _ = decimalComma.parse(cell)
		}
		switch numbers++; {
		case !ok || unit != "" && lookupUnit(unit).base == bytesUnit:
			texts++
		case unit != "" && lookupUnit(unit).direction() != "":
			kind = quantities
		case unit != "" || value != math.Trunc(value):
			kind = max(kind, fractions)
		default:
			kind = max(kind, wholeNumbers)
		}
	}
	// One garbled value must not turn a metric into part of the name.
	if texts > 0 && (kind < fractions || 2*texts > numbers) {
		return freeText
	}
	return kind
}

// style returns the style that the numbers in some columns show.
func (t *table) style(columns ...int) numberStyle {
	var style numberStyle
	for _, cells := range t.rows {
		for _, i := range columns {
			if style.observe(cells[i]); style != undecided {
				return style
			}
		}
	}
	return style
}

func isMissing(cell string) bool {
	return cell == "" || len(cell) <= 4 && inList(strings.ToLower(cell), "nan n/a na none null - -- — <na> #n/a")
}

// outcome returns "failed" or "skipped" for a cell that says so, and else "".
func outcome(cell string) string {
	if cell == "" || isDigit(cell[0]) {
		return ""
	}
	switch word := strings.ToLower(strings.TrimRight(cell, "!.")); {
	case inList(word, "fail failed failure error oom timeout crash crashed mismatch wrong incorrect ❌"):
		return "failed"
	case inList(word, "skip skipped unsupported"):
		return "skipped"
	}
	return ""
}
