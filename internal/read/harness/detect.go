package harness

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// An input is one file, or what a program printed. It keeps what detection
// found in it for the reader.
type input struct {
	file     string // without its folder; empty for printed output
	text     string // after cleanText
	siblings int    // how many other files are read with it

	docs      []gjson.Result
	docsErr   error
	docsKnown bool

	found      []*table
	foundKnown bool
}

// locate adds the file's name to an error.
func (in *input) locate(err error) error {
	if in.file == "" {
		return err
	}
	return fmt.Errorf("%s: %w", oneLine(in.file), err)
}

// detect returns the index of the format with this name, or for [Auto] of the
// first that recognises the input.
func (in *input) detect(name string) (int, error) {
	for i, f := range formats {
		if name != Auto && name != f.name {
			continue
		}
		if f.matchesJSON != nil {
			if err := in.scanJSON(); err != nil {
				return 0, err
			}
			if slices.ContainsFunc(in.docs, f.matchesJSON) {
				return i, nil
			}
		}
		if name == f.name || f.matches != nil && f.matches(in) {
			return i, nil
		}
	}
	return 0, kindError{ErrUnrecognized, fmt.Sprintf(
		"no reader recognises the output; %s\n%s, or time the whole process with\n  bench_format: wall",
		firstLines(in.text), advice(in.text))}
}

// advice names the way to readable output, for the tools that by default print
// theirs for people.
func advice(text string) string {
	for _, hint := range [...]struct{ marker, remedy string }{
		{"CPU   Iterations", "This looks like Google Benchmark: add --benchmark_format=json"},
		{"name,iterations,real_time", "This looks like Google Benchmark: add --benchmark_format=json"},
		{"Time (mean ", "This looks like hyperfine: add --export-json FILE and name FILE in bench_output"},
		{"Name (time in ", "This looks like pytest-benchmark: add --benchmark-json FILE and name FILE in bench_output"},
		{"# Benchmark Results", "This looks like nvbench: add --json FILE and name FILE in bench_output"},
		{" t/s |", "This looks like llama-bench: add -o json"},
		{",avg_ts,stddev_ts", "This looks like llama-bench: add -o json"},
		{"Serving Benchmark Result", "Add --save-result (vLLM) or --output-file (SGLang) and name the file in bench_output"},
		{"{'name':", "This looks like a Python value: print it with json.dumps"},
	} {
		if strings.Contains(text, hint.marker) {
			return hint.remedy
		}
	}
	return generalAdvice
}

const generalAdvice = `Print [{"name": "fwd", "unit": "ms", "value": 1.25}], describe the output with bench_pattern or bench_table`

// maxRecords bounds the memory that a flood of small JSON values, table rows or
// matches takes.
const maxRecords = 1_000_000

func (in *input) scanJSON() error {
	if in.docsKnown {
		return in.docsErr
	}
	in.docsKnown = true
	for doc, err := range jsonValues(in.text) {
		if len(in.docs) == maxRecords {
			err = errors.New("the output holds more than a million JSON values: print less")
		}
		if in.docsErr = err; err != nil {
			break
		}
		in.docs = append(in.docs, doc)
	}
	return in.docsErr
}

// claimedBy returns the JSON values that belong to f, and uses up the rest.
func (in *input) claimedBy(f format) []gjson.Result {
	if f.matchesJSON == nil {
		return nil
	}
	return slices.DeleteFunc(in.docs, func(doc gjson.Result) bool { return !f.matchesJSON(doc) })
}

func (in *input) tables() []*table {
	if !in.foundKnown {
		in.found, in.foundKnown = findTables(in.text), true
	}
	return in.found
}
