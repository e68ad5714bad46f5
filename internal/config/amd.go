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

func skipProfCommand(v value) {
	if len(v.command()) > 0 {
		v.warnf("prof_command is skipped: this version runs no profiler; to measure the command, make it the bench_command")
	}
}

func skipTorchCheck(v value) {
	v.text()
	v.warnf("%s is skipped: only testcase_command checks a kernel", v.key)
}

func skipBenchTarget(v value) {
	v.fields(names("module", "callable", "get_inputs"))
	v.warnf("bench_target is skipped, so the kernel's command is measured and not this function: time it in a bench_command")
}

func skipLatency(v value) {
	v.fields(names("enabled", "method", "primary_metric", "rep_ms", "n_retries", "estimate_reps", "warmup_iters",
		"seed", "kernel_filter", "pythonpath", "timeout_seconds", "output_dir", "bench_target"))
	if v.isMap() && v.enabled() {
		v.warnf("latency's settings are skipped: a MAGPIE_LATENCY_JSON line that a command prints is read without them")
	}
}

func skipPerformance(v value) {
	got := v.fields(fields{
		"backend":         check(value.text),
		"timeout_seconds": check(value.amount),
		"rocprof_compute": block(names("metric_blocks", "profile_args", "analyze_args", "output_format", "workload_dir", "kernel_filter")),
		"ncu":             block(names("args", "metrics", "kernel_filter")),
		"metrix":          block(names("profile", "metrics", "kernel_filter", "num_replays", "timeout_seconds", "extra_args")),
	})
	if len(got) > 0 {
		v.warnf("performance is skipped: this version runs no profiler (rocprof-compute, ncu or metrix)")
	}
}

func checkCorrectness(v value) {
	v.fields(fields{
		"backend": func(v value) {
			if oneOf("testcase", "accordo")(v) == "accordo" {
				v.errorf("Accordo is not supported, and without it a wrong kernel could pass: remove this backend and compare the outputs in testcase_command, which may run `accordo validate`")
			}
		},
		"accordo": block(names("kernel_name", "reference_binary", "optimized_binary", "atol", "rtol", "equal_nan",
			"timeout_seconds", "kernel_args", "working_directory")),
	})
}

func readFramework(root value, f *File) {
	misplaced := func(v value) {
		v.errorf("%s belongs in a kernel file, but this is read as AMD's framework file: pass it with -k, not --config", v.key)
	}
	root.fields(fields{
		"scheduler":   set(&f.Environment, readScheduler),
		"ray_config":  set(&f.Ray, readRay),
		"correctness": checkCorrectness,
		"performance": skipPerformance,
		"latency":     skipLatency,
		"compiling": block(fields{"enable_default_compile": func(v value) {
			if v.boolean() {
				v.errorf("enable_default_compile is not supported, and without it a stale binary could be measured: give each kernel a compile_command")
			}
		}}),
		"compare": func(v value) {
			if len(v.fields(names("winner_strategy", "perf_weights_rocprof", "perf_weights_ncu", "perf_weights_metrix"))) > 0 {
				v.warnf("compare is skipped: kernels are judged by what they measure, not by weights")
			}
		},
		// AMD's own command line reads next to nothing of these four.
		"gpu":       block(names("device_ids", "parallel", "hardware")),
		"output":    block(names("directory", "format")),
		"logging":   block(names("level", "file")),
		"benchmark": block(names("inferencex_path", "inferencemax_path", "image_config", "timeout_seconds", "profiler")),

		"kernel": misplaced, "kernels": misplaced, "gate": misplaced,
	})
}
