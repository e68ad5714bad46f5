package config

import (
	"cmp"
	"strings"
	"time"

	"mvdan.cc/sh/v3/syntax"
)

// Performance says how analyze profiles a kernel. A zero or nil field is open,
// and gets the profiler's default.
type Performance struct {
	// Backend is ncu, rocprofv3, rocprof_compute or metrix.
	Backend string        `json:",omitempty"`
	Timeout time.Duration `json:",omitempty"` // of each profiler process

	NCU            Profiler `json:",omitzero"`
	Rocprofv3      Profiler `json:",omitzero"`
	RocprofCompute Profiler `json:",omitzero"`
	Metrix         Profiler `json:",omitzero"`
}

// A Profiler holds one profiler's settings.
type Profiler struct {
	// Args go to the process that runs the kernel, and AnalyzeArgs to
	// rocprof-compute's second.
	Args, AnalyzeArgs []string
	// Metrics names counters, or rocprof-compute's blocks.
	Metrics      []string
	KernelFilter string // a regular expression
	// The rest are metrix's.
	Profile string
	Replays int
	Timeout time.Duration
}

// inherit fills in what is still open.
func (p *Performance) inherit(from Performance) {
	p.Backend, p.Timeout = cmp.Or(p.Backend, from.Backend), cmp.Or(p.Timeout, from.Timeout)
	p.NCU.inherit(from.NCU)
	p.Rocprofv3.inherit(from.Rocprofv3)
	p.RocprofCompute.inherit(from.RocprofCompute)
	p.Metrix.inherit(from.Metrix)
}

func (p *Profiler) inherit(from Profiler) {
	for own, other := range map[*[]string][]string{&p.Args: from.Args, &p.AnalyzeArgs: from.AnalyzeArgs, &p.Metrics: from.Metrics} {
		if *own == nil {
			*own = other
		}
	}
	p.KernelFilter, p.Profile = cmp.Or(p.KernelFilter, from.KernelFilter), cmp.Or(p.Profile, from.Profile)
	p.Replays, p.Timeout = cmp.Or(p.Replays, from.Replays), cmp.Or(p.Timeout, from.Timeout)
}

// readPerformance reads a kernel file's block, in which settings for metrix select it.
func readPerformance(v value) Performance {
	p := readSharedPerformance(v)
	if _, ok := v.get("metrix"); ok {
		p.Backend = cmp.Or(p.Backend, "metrix")
	}
	return p
}

func readSharedPerformance(v value) (p Performance) {
	profiler := func(dst *Profiler, own fields) func(value) {
		return block(own.with(fields{"kernel_filter": set(&dst.KernelFilter, value.pattern)}))
	}
	rc, m := &p.RocprofCompute, &p.Metrix
	v.fields(fields{
		"backend":         set(&p.Backend, readBackend),
		"timeout_seconds": set(&p.Timeout, readProfilerTimeout),
		"ncu":             profiler(&p.NCU, fields{"args": set(&p.NCU.Args, readWords), "metrics": set(&p.NCU.Metrics, readWords)}),
		"rocprofv3":       profiler(&p.Rocprofv3, fields{"args": set(&p.Rocprofv3.Args, readArgs)}),
		"rocprof_compute": profiler(rc, fields{
			"metric_blocks": set(&rc.Metrics, readWords),
			"profile_args":  set(&rc.Args, readArgs),
			"analyze_args":  set(&rc.AnalyzeArgs, readArgs),
			"workload_dir":  check(value.text), // AMD's command line also uses the workspace
			"output_format": func(v value) {
				if v.word() != "csv" {
					v.warnf("output_format is skipped: rocprof-compute's tables are read as csv")
				}
			},
		}),
		"metrix": profiler(m, fields{
			"profile":         set(&m.Profile, value.trimmed),
			"metrics":         set(&m.Metrics, readWords),
			"num_replays":     set(&m.Replays, between(1, 1000)),
			"timeout_seconds": set(&m.Timeout, readProfilerTimeout),
			"extra_args":      set(&m.Args, readArgs),
		}),
	})
	return p
}

func readBackend(v value) string {
	if v.word() == "rocprof-compute" {
		return "rocprof_compute"
	}
	return oneOf("ncu", "rocprofv3", "rocprof_compute", "metrix")(v)
}

func readProfilerTimeout(v value) time.Duration {
	seconds, ok := parseNumber(v.word())
	if !ok || seconds < 0.001 || seconds > maxDuration.Seconds() {
		v.invalid("use a number of seconds, above zero and at most %g", maxDuration.Seconds())
		return 0
	}
	return time.Duration(seconds * float64(time.Second))
}

// readWords keeps an empty list apart from an absent one.
func readWords(v value) []string { return append([]string{}, listOf(value.trimmed)(v)...) }

// readArgs cuts each entry of a list where sh would. Variables stay as written.
func readArgs(v value) []string {
	args := []string{}
	for _, entry := range readWords(v) {
		if len(entry) > longestChecked {
			v.errorf("an entry of %s is longer than the limit of %d bytes", v.name(), longestChecked)
			break
		}
		for word, err := range syntax.NewParser().WordsSeq(strings.NewReader(entry)) {
			if err != nil {
				v.errorf("%s holds %s, which cannot be cut into arguments: check its quotes", v.name(), quote(entry))
				break
			}
			args = append(args, unquoted(entry, word.Parts))
		}
	}
	return args
}

func unquoted(source string, parts []syntax.WordPart) string {
	var b strings.Builder
	for _, part := range parts {
		switch part := part.(type) {
		case *syntax.SglQuoted:
			b.WriteString(part.Value)
		case *syntax.DblQuoted:
			b.WriteString(unquoted(source, part.Parts))
		default:
			b.WriteString(source[part.Pos().Offset():part.End().Offset()])
		}
	}
	return b.String()
}
