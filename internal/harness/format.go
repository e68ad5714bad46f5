package harness

import "github.com/tidwall/gjson"

// A format is one kind of output. It has either the two functions for text or
// the two for JSON.
type format struct {
	name string

	matches func(in *input) bool
	read    func(c *collector, in *input)

	matchesJSON func(doc gjson.Result) bool
	// readJSON gets the matching values of all the files at once.
	readJSON func(c *collector, docs []gjson.Result)
}

// formats is in the order of detection.
var formats = []format{
	{name: "json", matchesJSON: isSimple, readJSON: readSimple},
	{name: regexFormat, matches: func(*input) bool { return false }, read: readRegex},
}

// Formats returns the names of the readers. Beside them, bench_format may be
// [Auto] or [Wall].
func Formats() []string {
	names := make([]string, len(formats))
	for i, f := range formats {
		names[i] = f.name
	}
	return names
}
