package config

// This file holds the keys of AMD Magpie's kernel and framework files that are
// checked and then skipped, or refused.

// names makes fields whose values are not looked into.
func names(keys ...string) fields {
	known := fields{}
	for _, key := range keys {
		known[key] = later
	}
	return known
}

// block makes the field of a map whose keys are only checked.
func block(known fields) func(value) {
	return func(v value) { v.fields(known) }
}

func (f fields) with(more fields) fields {
	for key, read := range more {
		f[key] = read
	}
	return f
}

// enabled reports whether a feature's block, or the word in its place, turns it on.
func (v value) enabled() bool {
	if v.isMap() {
		if flag, ok := v.get("enabled"); ok {
			return flag.boolean()
		}
		return len(v.node.Content) > 0
	}
	on, ok := parseBool(v.word())
	return on || !ok && v.word() != "disable" && v.word() != "disabled"
}

func readFramework(root value, f *File) {
	misplaced := func(v value) {
		v.errorf("%s belongs in a kernel file, but this is read as AMD's framework file: pass it with -k, not --config", v.key)
	}
	root.fields(fields{
		"scheduler":   func(v value) { readScheduler(v, f) },
		"ray_config":  set(&f.Ray, readRay),
		"correctness": set(&f.Correctness, readCorrectness),
		"performance": set(&f.Performance, readSharedPerformance),
		"latency":     set(&f.Latency, readLatency),
		"compiling":   set(&f.Compiling, readCompiling),
		"compare": func(v value) {
			if len(v.fields(names("winner_strategy", "perf_weights_rocprof", "perf_weights_ncu", "perf_weights_metrix"))) > 0 {
				v.warnf("compare is skipped: variants are ranked by paired measurement, not by weights")
			}
		},
		// AMD's own command line reads next to nothing of these four.
		"gpu": block(names("device_ids", "parallel").with(fields{"hardware": func(v value) {
			if v.enabled() {
				v.warnf("gpu.hardware is skipped: Magpie never sets clocks or power, so set them before the run")
			}
		}})),
		"output":    block(names("directory", "format")),
		"logging":   block(names("level", "file")),
		"benchmark": block(names("inferencex_path", "inferencemax_path", "image_config", "timeout_seconds", "profiler")),

		"kernel": misplaced, "kernels": misplaced, "gate": misplaced,
	})
}
