package harness

import (
	"cmp"
	"strings"

	"github.com/tidwall/gjson"
	"golang.org/x/perf/benchfmt"
)

var (
	goResult  = lazyRegexp(`^Benchmark(?:[^a-z\s]\S*)?\s+\d+\s+\S*[\dNf]\s+\S`)
	goNumbers = lazyRegexp(`(?:^|\s)(\d+\t\s*\S+ \S+/op\b.*)`)
	goOutcome = lazyRegexp(`--- (FAIL|SKIP): (\S+)`)
)

func isGoBench(in *input) bool {
	if !strings.Contains(in.text, "Benchmark") {
		return false
	}
	for line := range strings.Lines(in.text) {
		if line = fromBenchmark(line); goResult().MatchString(line) && containsAny(line, "/op", "\t") {
			return true
		}
	}
	return containsAny(in.text, "goarch: ", "--- FAIL: Benchmark")
}

// fromBenchmark returns a line from the name of a benchmark on, or "".
func fromBenchmark(line string) string {
	if i := strings.Index(line, "Benchmark"); i == 0 || i > 0 && strings.Contains(line, " ns/op") {
		return line[i:]
	}
	return ""
}

// isGoTestEvent recognises the output of go test -json.
func isGoTestEvent(doc gjson.Result) bool { return has(doc, "Action", "Package") }

func readGoTestEvents(c *collector, events []gjson.Result) {
	var text strings.Builder
	for _, event := range events {
		text.WriteString(event.Get("Output").Str)
	}
	readGoBench(c, &input{text: cleanText(text.String())})
}

// A goLog is the output of go test, sorted into what benchfmt reads and what
// it passes over.
type goLog struct {
	results  strings.Builder
	outcomes []goOutcomeLine
	placed   int    // how many outcomes know their package
	pkg      string // of the latest lines
	pending  string // a benchmark that printed before its numbers
	procs    map[string]bool
}

type goOutcomeLine struct {
	pkg, name, reason string
	failed            bool
}

func (l *goLog) scan(line string) {
	fields, result := strings.Fields(line), fromBenchmark(line)
	switch {
	case len(fields) == 0:
	case strings.Contains(line, "--- ") && goOutcome().MatchString(line):
		m := goOutcome().FindStringSubmatch(line)
		l.outcomes = append(l.outcomes, goOutcomeLine{l.pkg, strings.TrimPrefix(m[2], "Benchmark"), "", m[1] == "FAIL"})
	case goResult().MatchString(result):
		l.addResult(result)
	case result != "" && (l.pending == "" || len(fields) == 1 || strings.Contains(line, "\t")):
		l.pending = strings.Fields(result)[0]
	case l.pending != "" && strings.Contains(line, "/op") && goNumbers().MatchString(line):
		l.addResult(l.pending + " " + goNumbers().FindStringSubmatch(line)[1])
	case fields[0] == "pkg:" && len(fields) == 2:
		l.pkg = fields[1]
		l.results.WriteString("pkg: " + l.pkg + "\n")
	case fields[0] == "Unit":
		l.results.WriteString(line + "\n")
	case strings.HasPrefix(line, "FAIL\t") && len(fields) > 1:
		// The pkg line comes only after the first benchmark that works.
		if l.placed == len(l.outcomes) {
			l.outcomes = append(l.outcomes, goOutcomeLine{reason: strings.Join(fields, " "), failed: true})
		}
		for ; l.placed < len(l.outcomes); l.placed++ {
			l.outcomes[l.placed].pkg = fields[1]
		}
	case strings.HasPrefix(line, "ok  \t"):
		l.placed = len(l.outcomes)
	case strings.HasPrefix(line, "    ") && len(l.outcomes) > l.placed:
		last := &l.outcomes[len(l.outcomes)-1]
		last.reason = cmp.Or(last.reason, line)
	}
}

func (l *goLog) addResult(line string) {
	_, suffix := cutProcs(strings.Fields(line)[0])
	l.procs[suffix] = true
	l.pending = ""
	l.results.WriteString(line + "\n")
}

// cutProcs splits off the "-N" that go test adds to a name when it runs the
// benchmark on more than one CPU.
func cutProcs(benchmark string) (stem, suffix string) {
	if i := strings.LastIndexByte(benchmark, '-'); i > 0 && isDigits(benchmark[i+1:]) {
		return benchmark[:i], benchmark[i:]
	}
	return benchmark, ""
}

// row returns the row of a benchmark. Its name drops GOMAXPROCS only when every
// result ends in the same number. If they differ, it comes from -cpu or is part
// of a sub-benchmark's name.
func (l *goLog) row(c *collector, pkg, benchmark string) *row {
	stem, suffix := cutProcs(benchmark)
	name := benchmark
	if len(l.procs) == 1 && l.procs[suffix] {
		name = stem
	}
	r := c.row(inPackage(pkg, name))
	if r.id.Key == "" && benchmark != "" {
		// The name alone would be that of the same benchmark on another number of CPUs.
		r.id.Key = c.withoutPaths(oneLine(inPackage(pkg, stem+cmp.Or(suffix, "/cpu=1"))))
		r.setNative("Benchmark" + stem)
	}
	return r
}

func inPackage(pkg, benchmark string) string {
	if pkg == "" || benchmark == "" {
		return pkg + benchmark
	}
	return pkg + "." + benchmark
}

// maxGoLine is below the longest line that benchfmt can scan.
const maxGoLine = 60_000

func readGoBench(c *collector, in *input) {
	log := goLog{procs: map[string]bool{}}
	log.results.Grow(len(in.text))
	for line := range strings.Lines(in.text) {
		if len(line) <= maxGoLine && c.admit(len(log.outcomes), "") {
			log.scan(strings.TrimSuffix(line, "\n"))
		}
	}
	// A Unit line also applies to the results before it.
	reader := benchfmt.NewReader(strings.NewReader(log.results.String()), "results")
	for more := strings.Contains(in.text, "Unit "); more; {
		more = reader.Scan()
	}
	units := reader.Units()
	reader = benchfmt.NewReader(strings.NewReader(log.results.String()), "results")
	for c.err == nil && reader.Scan() {
		if result, ok := reader.Result().(*benchfmt.Result); ok {
			r := log.row(c, result.GetConfig("pkg"), result.Name.String())
			for _, value := range result.Values {
				c.add(r, goSample(value, units))
			}
		}
	}
	if err := reader.Err(); err != nil {
		c.stop(err)
	}
	for _, outcome := range log.outcomes {
		if r := log.row(c, outcome.pkg, outcome.name); outcome.failed {
			r.fail(outcome.reason)
		} else {
			r.skip(outcome.reason)
		}
	}
}

func goSample(value benchfmt.Value, units benchfmt.UnitMetadataMap) sample {
	s := sample{metric: value.Unit, value: value.Value, role: candidate}
	if value.OrigUnit != "" {
		s.metric, s.value = value.OrigUnit, value.OrigValue
	}
	s.unit = s.metric
	switch s.metric {
	case "ns/op":
		s.role = primary
	case "B/op":
		s.better = Lower
	case "allocs/op":
		s.better, s.exact = Lower, true
	}
	if m := units.Get(value.Unit, "better"); m != nil && (m.Value == "higher" || m.Value == "lower") {
		s.better = Direction(m.Value)
	}
	if m := units.Get(value.Unit, "assume"); m != nil {
		s.exact = m.Value == "exact"
	}
	return s
}
