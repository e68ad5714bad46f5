package harness

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/org/magpie-action/report"
)

// A check is the way that a column or a field says whether its row went well.
type check int

const (
	noCheck      check = iota
	statusCheck        // in words, or as true and false
	passCheck          // the same, and 0 is false
	countCheck         // as a count of what went wrong, or as true
	exitCheck          // as an exit status
	messageCheck       // as the text of an error
)

var (
	statusNames = setOf("status disposition result check verdict outcome verification validation")
	passWords   = setOf("allclose correct correctness valid verified passed ok success")
	matchWords  = setOf("status pass match matches equal accuracy")
	wrongWords  = setOf("wrong mismatch mismatches mismatched incorrect")
	fillerWords = setOf("n num number count of is was has all total elements elems values results outputs answers ref reference")
)

func (k check) readsNumbers() bool { return k != noCheck && k != statusCheck }

// checkOf returns what the name of a column or a field says that it checks.
func checkOf(name string) check {
	core := slices.DeleteFunc(words(name), func(word string) bool { return fillerWords[word] })
	if len(core) == 0 || namesSpeed(name) {
		return noCheck
	}
	switch id, last := strings.Join(core, ""), core[len(core)-1]; {
	case inList(id, "exitcode exitstatus returncode"):
		return exitCheck
	case wrongWords[core[0]], wrongWords[last], inList(id, "errors failed failures fails"):
		return countCheck
	case passWords[last], slices.Contains(core, "allclose"):
		return passCheck
	case statusNames[id], matchWords[last] && (last != "pass" || len(core) == 1):
		return statusCheck
	}
	return noCheck
}

// fault returns the way in which a cell says that its row failed, or "".
func (k check) fault(cell string) report.Fault {
	word := firstWord(cell)
	count, isCount := parseFloat(word)
	switch {
	case k == exitCheck && isCount && count != 0,
		k == messageCheck && !isMissing(cell) && !inList(word, "false no n ok pass passed success"):
		return report.FaultCrash
	case k == countCheck && (count > 0 || inList(word, "true yes y")),
		k == passCheck && isCount && count == 0,
		(k == passCheck || k == statusCheck) && (inList(strings.ToLower(cell), "false no n") || notPassed[columnID(cell)]):
		return report.FaultWrong
	}
	return failureWords[word]
}

// failureWords are what benchmarks print in place of a result or a status.
var failureWords = map[string]report.Fault{
	"fail": report.FaultWrong, "failed": report.FaultWrong, "failure": report.FaultWrong, "mismatch": report.FaultWrong,
	"wrong": report.FaultWrong, "incorrect": report.FaultWrong, "❌": report.FaultWrong, "✗": report.FaultWrong, "✘": report.FaultWrong,
	"error": report.FaultCrash, "oom": report.FaultCrash, "timeout": report.FaultCrash, "crash": report.FaultCrash, "crashed": report.FaultCrash,
}

var (
	notPassed = setOf("notok nok bad invalid notclose notequal notpassed differs different")
	skipWords = setOf("skip skipped unsupported")
	passCells = setOf("ok pass passed success correct valid match true false yes no y n ✓ ✔ ✅")
)

// firstWord returns the start of a cell such as "FAILED (3 of 8)", in lower case.
func firstWord(cell string) string {
	word, _, _ := strings.Cut(strings.TrimLeft(cell, "([<*!-> "), " ")
	word, _, _ = strings.Cut(word, "(")
	return strings.ToLower(strings.TrimRight(word, ")]*!.:,"))
}

// isOutcome reports whether a whole cell says that its row failed or was skipped.
func isOutcome(cell string) bool {
	if cell == "" || isDigit(cell[0]) || len(cell) > 16 || strings.Contains(cell, " ") {
		return false
	}
	word := firstWord(cell)
	return failureWords[word] != "" || skipWords[word]
}

// isVerdict reports whether a cell says how a check came out.
func isVerdict(cell string) bool {
	word := firstWord(cell)
	return passCells[word] || skipWords[word] || statusCheck.fault(cell) != ""
}

func isSkip(cell string) bool { return cell != "" && !isDigit(cell[0]) && skipWords[firstWord(cell)] }

// checkFields fails the row if a field of a JSON object is a check that did not pass.
func (c *collector) checkFields(r *row, object gjson.Result) {
	for key, value := range c.members(object) {
		k := c.checkOf(key)
		if k == noCheck || value.Type == gjson.JSON || value.Type == gjson.Number && strings.Contains(value.Raw, ".") {
			continue
		}
		if fault := k.fault(value.String()); fault != "" {
			r.fail(fault, key+" is "+value.String())
		}
	}
}

// checkOf is the function of that name, remembered for fields that every record has.
func (c *collector) checkOf(key string) check {
	k, known := c.checks[key]
	if !known {
		k = checkOf(key)
		if len(c.checks) < maxFields {
			c.checks[key] = k
		}
	}
	return k
}
