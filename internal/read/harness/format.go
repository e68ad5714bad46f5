package harness

import "github.com/tidwall/gjson"

// A format is one kind of output, as text, as JSON or as either.
type format struct {
	name string

	matches func(in *input) bool // nil if the format is never detected as text
	read    func(c *collector, in *input)

	matchesJSON func(doc gjson.Result) bool
	// readJSON gets the matching values of all the files at once.
	readJSON func(c *collector, docs []gjson.Result)
}

// formats is in the order of detection. The profilers are first, since the
// program that they run may print results of its own, and the formats with no
// marker are last.
var formats = []format{
	{name: "ncu", matches: isNCU, read: readNCU},
	{name: "rocprofv3", matches: isRocprof, read: readRocprof},
	{name: "magpie-latency", matches: isLatencyLine, read: readLatencyLines},
	{name: "google-benchmark", matchesJSON: isGoogleBenchmark, readJSON: readGoogleBenchmark},
	{name: "nvbench", matchesJSON: isNVBench, readJSON: readNVBench},
	{name: "pytest-benchmark", matchesJSON: isPytest, readJSON: readPytest},
	{name: "hyperfine", matchesJSON: isHyperfine, readJSON: readHyperfine},
	{name: "llama-bench", matchesJSON: isLlamaBench, readJSON: readLlamaBench},
	{name: "sglang", matchesJSON: isSGLang, readJSON: readSGLang},
	{name: "vllm", matchesJSON: isVLLM, readJSON: readVLLM},
	{name: "json", matchesJSON: isSimple, readJSON: readSimple},
	{name: "github-action-benchmark", matchesJSON: isSimple, readJSON: readSimple},
	{name: "go", matches: isGoBench, read: readGoBench, matchesJSON: isGoTestEvent, readJSON: readGoTestEvents},
	{name: "composable-kernel", matches: isCK, read: readCK},
	{name: "liger", matches: isLigerCSV, read: readLigerCSV, matchesJSON: isLigerJSON, readJSON: readLigerJSON},
	{name: tritonFormat, matches: isTriton, read: readTables},
	{name: tableFormat, matches: isTable, read: readTables},
	{name: "bencher", matchesJSON: isBencher, readJSON: readBencher},
	{name: regexFormat, read: readRegex},
}

// Formats returns the names of the readers. Beside them, bench_format may be
// [Auto], [Wall] or [Resources].
func Formats() []string {
	names := make([]string, len(formats))
	for i, f := range formats {
		names[i] = f.name
	}
	return names
}
