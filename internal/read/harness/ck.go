package harness

import (
	"cmp"
	"slices"
	"strings"

	"github.com/org/magpie-action/report"
)

// Composable Kernel's examples print one Perf line for a problem. ckProfiler
// prints one for each candidate and then the best, in words that vary with the
// operator. ck_tile describes the problem and the time on one line.

var (
	ckTiming   = lazyRegexp(`(?i)([-+\w.]+) ([mu]s),(?: *(\S+) TFlops,?)?(?: *(\S+) ([GT]B/s),?)?`)
	ckTensor   = lazyRegexp(`(\w+) *: dim \d+, lengths \{([\d, ]+)\}`)
	ckLength   = lazyRegexp(`^(length) = ([\d,]*\d)`)
	ckPair     = lazyRegexp(`(\w+) *[=:] *([^\s,]+(?:,\d+\b)*)`)
	ckKernel   = lazyRegexp(`, [a-z]\w*_\w+(?:,|$)`)
	ckOperator = lazyRegexp(`^[A-Za-z][A-Za-z0-9]*`)
)

const ckBestBlock = "Best configuration parameters:"

func isCK(in *input) bool {
	if strings.Contains(in.text, ckBestBlock) {
		return true
	}
	if !containsAny(in.text, "ms,", "us,") {
		return false
	}
	for line := range strings.Lines(in.text) {
		if _, ok := parseCKLine(line); ok {
			return true
		}
	}
	return false
}

// A ckLine is a line with a time in it.
type ckLine struct {
	before, after       string
	time, tflops, bytes string
	timeUnit, bytesUnit string
	shape               string // from the lines above
	wrong               bool   // by a line below
}

func parseCKLine(line string) (ckLine, bool) {
	if !containsAny(line, " ms,", " us,") || len(line) > maxName {
		return ckLine{}, false
	}
	m := ckTiming().FindStringSubmatch(line)
	if m == nil {
		return ckLine{}, false
	}
	before, after, _ := strings.Cut(line, m[0])
	l := ckLine{before: before, after: strings.TrimSpace(after), time: m[1], timeUnit: m[2], tflops: m[3], bytes: m[4], bytesUnit: m[5]}
	_, isNumber := parseFloat(l.time)
	tile := l.bytes != "" && (l.tflops != "" || strings.HasPrefix(before, "["))
	return l, isNumber && (tile || containsAny(before, "Perf", "perf ="))
}

// A ckLog is the state of reading, from one problem to the next.
type ckLog struct {
	c          *collector
	seen       ordinals
	shape      []pair
	shapeUsed  bool     // a time has followed the shape, so the next tensor starts another
	candidates []ckLine // results, unless a best line follows them
	wrong      bool     // a check failed before the problem's first time
	block      *ckLine  // the best, while its lines are being read
}

func readCK(c *collector, in *input) {
	log := ckLog{c: c, seen: ordinals{}}
	for line := range strings.Lines(in.text) {
		if c.admit(max(len(log.candidates), len(log.shape)), "") {
			log.scan(strings.TrimSpace(line))
		}
	}
	log.scan("")
	log.flush()
}

func (g *ckLog) scan(line string) {
	if g.block != nil && g.scanBlock(line) {
		return
	}
	if strings.Contains(line, ckBestBlock) {
		g.block = &ckLine{timeUnit: "ms", bytesUnit: "GB/s"}
	} else if l, ok := parseCKLine(line); ok {
		g.scanTiming(l)
	} else if n := len(g.candidates); n > 0 && g.shapeUsed && ckWrong(line) {
		g.candidates[n-1].wrong = true
	} else if ckWrong(line) {
		g.wrong = true
	} else if strings.Contains(line, "length") {
		g.scanShape(line)
	}
}

// ckWrong reports whether a line says that a result was wrong.
func ckWrong(line string) bool {
	return containsAny(line, "valid:n", "verification result is: fail", "verification result is:fail", "Incorrect results!")
}

// scanBlock reads a line of the block that the convolution profilers end with,
// and reports whether it was one.
func (g *ckLog) scanBlock(line string) bool {
	key, value, _ := strings.Cut(line, ":")
	first, rest, _ := strings.Cut(strings.TrimSpace(value), ",")
	switch key {
	case "name":
		g.block.after = strings.TrimSpace(value)
	case "avg_time":
		g.block.time = first
	case "tflops":
		g.block.tflops = first
	case "GB/s":
		g.block.bytes, g.block.after = first, strings.TrimSpace(g.block.after+rest)
	default:
		g.best(*g.block)
		g.block = nil
	}
	return g.block != nil
}

func (g *ckLog) scanShape(line string) {
	m := ckTensor().FindStringSubmatch(line)
	if m == nil {
		if m = ckLength().FindStringSubmatch(line); m == nil {
			return
		}
		g.shape, g.shapeUsed = nil, false // this form comes after its candidates
	}
	if g.shapeUsed {
		g.flush()
		g.shape, g.shapeUsed = nil, false
	}
	g.shape = append(g.shape, pair{m[1], dimensions(m[2])})
}

func (g *ckLog) scanTiming(l ckLine) {
	l.wrong, g.wrong = g.wrong, false
	if strings.Contains(strings.ToLower(l.before), "best perf") {
		g.best(l)
		return
	}
	if g.shapeUsed && len(g.candidates) > 0 {
		l.shape = g.candidates[len(g.candidates)-1].shape
	} else {
		l.shape = joinPairs(g.shape)
	}
	g.candidates, g.shapeUsed = append(g.candidates, l), true
}

func (g *ckLog) best(l ckLine) {
	// Any candidate may be the best on another machine.
	l.wrong = l.wrong || slices.ContainsFunc(g.candidates, func(candidate ckLine) bool { return candidate.wrong })
	problem, tuning := ckParameters(l.before)
	if tuning != "" {
		l.after += ", " + tuning
	}
	g.record(cmp.Or(problem, joinPairs(g.shape), "best"), l)
	g.candidates, g.shape, g.shapeUsed = nil, nil, false
}

// flush records the lines that no best line followed.
func (g *ckLog) flush() {
	for _, l := range g.candidates {
		if strings.HasSuffix(strings.TrimRight(l.before, ": "), "Perf") {
			// Only the operator hints at the problem, and even that may be swapped for another.
			r := g.record(joinName(ckOperator().FindString(l.after), l.shape), l)
			r.family = "Perf " + l.shape
			r.ranAt(uint64(len(g.c.rows)))
			continue
		}
		problem := l.before
		if at := ckKernel().FindStringIndex(problem); at != nil {
			problem, l.after = problem[:at[0]], problem[at[0]:]+l.after
		}
		types, _, _ := strings.Cut(problem, " ")
		if !strings.HasPrefix(types, "[") || !containsAny(types, "|", "fp", "bf", "int") { // not a log's prefix
			types = ""
		}
		parameters, _ := ckParameters(problem)
		name := joinName(strings.Trim(types, "[]"), parameters)
		if name == "" {
			name = strings.Trim(problem, ":, ")
		}
		g.record(name, l)
	}
	g.candidates = nil
}

// ckParameters parts the parameters in text from those that tuning chose.
func ckParameters(text string) (problem, tuning string) {
	var given, chosen []pair
	for _, m := range ckPair().FindAllStringSubmatch(text, -1) {
		if key := strings.ToLower(m[1]); inList(key, "kbatch splitk grid_size strategy") {
			chosen = append(chosen, pair{m[1], m[2]})
		} else if key != "perf" {
			given = append(given, pair{m[1], m[2]})
		}
	}
	return joinPairs(given), joinPairs(chosen)
}

func (g *ckLog) record(name string, l ckLine) *row {
	r := g.c.row(g.seen.next(name))
	label, verified, _ := strings.Cut(l.after, "valid:")
	if strings.HasPrefix(verified, "n") {
		r.fail(report.FaultWrong, "its result is wrong (valid:n)")
	} else if l.wrong {
		r.fail(report.FaultWrong, "its result failed verification")
	}
	if time, _ := parseFloat(l.time); time == 0 {
		r.fail(report.FaultNoNumber, "the time is 0 ms: timing is off (see the time_kernel argument) or the launch failed")
	} else if time > 1e38 { // the largest float32, which the search for the best starts from
		r.fail(report.FaultNoNumber, "no instance supports the problem")
	}
	label = strings.Trim(label, ", ")
	g.c.addText(r, l.time, decimalPoint, sample{metric: "time", unit: l.timeUnit, role: primary, label: label})
	g.c.addText(r, l.tflops, decimalPoint, sample{metric: "flops", unit: "TFLOP/s", label: label})
	g.c.addText(r, l.bytes, decimalPoint, sample{metric: "bandwidth", unit: l.bytesUnit, label: label})
	return r
}
