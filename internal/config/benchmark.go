package config

func skipBenchmarks(v value) {
	if v.isMap() {
		if _, single := v.get("model"); !single {
			for _, e := range v.entries() {
				skipBenchmark(e)
			}
			return
		}
	}
	for _, item := range v.items() {
		skipBenchmark(item)
	}
}

// skipBenchmark checks the keys of an LLM serving benchmark in AMD's format.
func skipBenchmark(v value) {
	known := names("sweep_matrix").with(fields{
		"framework":       check(oneOf("vllm", "sglang", "atom", "xdit")),
		"run_mode":        check(oneOf("docker", "local", "ray")),
		"envs":            check(value.env),
		"timeout_seconds": check(value.amount),
		"ray_config":      check(readRay),
		"profiler":        checkProfiler,
		"gpu_selection": block(names("count", "candidates").with(fields{
			"auto": check(value.boolean), "min_free_memory_gb": check(value.amount),
		})),
		"server_lifecycle": feature("cleanup", "force_reuse", "pid_dir", "server_ready_timeout_s"),
		"gap_analysis": feature("trace_start_pct", "trace_end_pct", "top_k", "min_duration_us", "categories",
			"ignore_categories", "find_kernel_sources", "kernel_source_repos", "auto_clone_repos", "repos_base_dir"),
		"agentx":         refuse("AgentX", "a different workload"),
		"disaggregation": refuse("disaggregation", "one server in place of separate prefill and decode servers"),
	})
	for _, key := range []string{"id", "model", "precision", "docker_image", "gpu_arch", "runner_type", "benchmark_script",
		"inferencex_path", "inferencemax_path", "inferencex_ref", "hf_cache_path", "run_kind", "run_cmd"} {
		known[key] = check(value.text)
	}
	if len(v.fields(known)) > 0 {
		v.warnf("the benchmark is skipped: this version does not run LLM serving benchmarks")
	}
}

// feature makes the field of a block that has an enabled key besides keys.
func feature(keys ...string) func(value) {
	return block(names(keys...).with(fields{"enabled": check(value.boolean)}))
}

func refuse(name, instead string) func(value) {
	return func(v value) {
		if v.enabled() {
			v.errorf("%s is not supported, and without it the benchmark would measure %s: remove %s", name, instead, v.key)
		}
	}
}

func checkProfiler(v value) {
	got := v.fields(fields{
		"torch_profiler":  feature("num_steps", "num_profiles", "interval_seconds", "capture_timeout_seconds", "flush_timeout_seconds"),
		"system_profiler": feature("profile_args"),
		"gpu_monitor":     feature("interval_sec", "device_id"),
		"tracelens": feature("export_format", "export_csv", "export_excel", "perf_report_enabled", "multi_rank_report_enabled",
			"gpu_arch_config", "analysis_mode", "analysis_stages", "auto_patch_runtime", "tracelens_repo_path", "cli_timeout_seconds"),
	})
	if flag, ok := got["tracelens"]; ok && flag.enabled() {
		flag.warnf("TraceLens is skipped: run it on the traces yourself")
	}
}
