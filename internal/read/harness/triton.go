package harness

import (
	"path/filepath"
	"slices"
	"strings"
)

// Triton's perf_report prints a plot's name and a pandas table, and saves the
// table as NAME.csv. The inputs come first, then a column for each provider.

func isTriton(in *input) bool {
	if in.opts.reader() == tritonFormat {
		return isTable(in)
	}
	return slices.ContainsFunc(in.tables(), func(t *table) bool {
		return t.isTritonPlot() && (!in.extra || namesUnit(t.header))
	}) && advice(in.text) == generalAdvice
}

// isTritonPlot reports whether the table is shaped like one of Triton's: printed
// under a name and a colon, or saved with one label after each provider.
func (t *table) isTritonPlot() bool {
	first, _ := t.providers()
	switch {
	case len(t.lines) == 0:
		return false
	case t.layout == pandasLayout && strings.HasSuffix(t.above, ":"):
		return first < len(t.header) || !t.statesUnit()
	}
	return t.layout == csvLayout && first < len(t.header) && !slices.ContainsFunc(t.header[first:], func(name string) bool {
		provider, _, _ := cutBrackets(name)
		return hasWord(provider, timeWords, rateWords, middleWords, medianWords, spreadWords, statisticWords, overheadWords, totalWords, settingWords, mishapWords)
	})
}

// providers returns the first of the last columns that all end in one label, as
// they do in recent versions, and the unit in that label. Without such columns
// it returns the number of columns.
func (t *table) providers() (first int, unit string) {
	first, label := t.sharedLabel()
	unit = labelUnit(label)
	// In older versions, "Torch (jit)" or "Triton [FP16]" is the whole name of a provider.
	unlabelled := unit == "" && label != "" &&
		(strings.HasSuffix(t.header[first], "]") || first == len(t.header)-1 && t.content(first-1) == fractions)
	if unlabelled || namesUnit(t.header[:first]) {
		return len(t.header), ""
	}
	return first, unit
}

// sharedLabel returns what the last columns all hold in brackets, and the first
// of them.
func (t *table) sharedLabel() (first int, label string) {
	for first = len(t.header); first > 1; first-- {
		_, other, ok := cutBrackets(t.header[first-1])
		if !ok || first < len(t.header) && other != label {
			break
		}
		label = other
	}
	return first, label
}

// dropMisleadingLabel removes a plot's label from lines that are metrics with
// units of their own, as in "Time_(ms) (ms / TFLOPS)" beside "TFLOPS (ms / TFLOPS)".
func (t *table) dropMisleadingLabel() {
	first, label := t.sharedLabel()
	if label != "" && unitsListed(label) == 0 {
		return
	}
	shared, differs := lookupUnit(labelUnit(label)), false
	names := slices.Clone(t.header[first:])
	for i := range names {
		names[i], _, _ = cutBrackets(names[i])
		_, text := headerUnit(names[i])
		own := lookupUnit(text)
		differs = differs || own.isSpeed() && (own.base != shared.base || own.factor != shared.factor)
	}
	if differs {
		copy(t.header[first:], names)
	}
}

// plotName returns what sets a table's rows apart from those of other tables.
func (t *table) plotName(in *input, isPlot bool) string {
	switch {
	case isPlot && t.layout == pandasLayout:
		return strings.TrimSuffix(t.above, ":")
	case isPlot || in.siblings > 0:
		return strings.TrimSuffix(in.file, filepath.Ext(in.file))
	}
	return ""
}

// firstValueColumn finds where the inputs end in a table with no units. Inputs
// are nearly always whole numbers or words and results are not, so anything
// else has to be configured.
func (t *table) firstValueColumn(jobs []job) (int, bool) {
	first, last := 1, len(t.header)-1
	for i := range t.header {
		if jobs[i] == open && t.content(i) == freeText {
			first = i + 1
		}
	}
	for first < last && (jobs[first] != open || t.content(first) == wholeNumbers) {
		first++
	}
	for i := first + 1; i <= last; i++ {
		if jobs[i] == open && t.content(i) == wholeNumbers {
			return 0, false
		}
	}
	// Whole numbers in the last column leave no sign of where the inputs end.
	wholeResults := first == last && last > 1 && t.content(last) == wholeNumbers && t.content(last-1) == wholeNumbers
	return first, first <= last && !wholeResults
}
