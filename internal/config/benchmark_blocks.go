package config

// This file reads the blocks within a benchmark, and the keys of AMD's that are
// refused or skipped.

func (s *Selection) read(v value) {
	v.fields(fields{
		"auto":               set(&s.Auto, value.boolean),
		"min_free_memory_gb": set(&s.MinFreeGB, value.amount),
		"count":              set(&s.Count, optional(between(0, 4096))),
		"candidates":         set(&s.Candidates, listOf(value.whole)),
	})
}

func (g *Gap) read(v value) {
	got := v.fields(names("kernel_source_repos", "auto_clone_repos", "repos_base_dir").with(fields{
		"enabled":             set(&g.Enabled, value.boolean),
		"trace_start_pct":     set(&g.StartPct, value.amount),
		"trace_end_pct":       set(&g.EndPct, value.amount),
		"top_k":               set(&g.TopK, between(1, 1000)),
		"min_duration_us":     set(&g.MinDuration, value.amount),
		"categories":          set(&g.Categories, listOf(value.trimmed)),
		"ignore_categories":   func(v value) { g.Ignore = append([]string{}, listOf(value.trimmed)(v)...) },
		"find_kernel_sources": check(value.boolean),
	}))
	if g.StartPct >= g.EndPct || g.EndPct > 100 {
		v.errorf("the trace window runs from %g%% to %g%%: keep trace_start_pct below trace_end_pct, and both within 100", g.StartPct, g.EndPct)
	}
	if find, ok := got["find_kernel_sources"]; ok && g.Enabled && find.enabled() {
		find.warnf("find_kernel_sources is skipped: the table names kernels, and not their source files")
	}
}

// readProfiler returns whether the torch profiler is on, if the block says.
func (s *Serving) readProfiler(v value) (torch *bool) {
	schedule := skipped("the profiled run covers one batch of requests from start to end")
	v.fields(fields{
		"torch_profiler": block(fields{
			"enabled":   set(&torch, optional(value.boolean)),
			"num_steps": schedule, "num_profiles": schedule, "interval_seconds": schedule,
			"capture_timeout_seconds": schedule, "flush_timeout_seconds": schedule,
		}),
		"gpu_monitor": func(v value) {
			on := true
			v.fields(fields{
				"enabled":      set(&on, value.boolean),
				"interval_sec": set(&s.MonitorEvery, value.span),
				"device_id":    skipped("the GPUs that the server can see are sampled"),
			})
			if !on {
				s.MonitorEvery = 0
			}
		},
		"system_profiler": skippedFeature("system_profiler is skipped, as it is in AMD's Magpie", "profile_args"),
		"tracelens": skippedFeature("TraceLens is skipped: run it on the traces in torch_trace",
			"export_format", "export_csv", "export_excel", "perf_report_enabled", "multi_rank_report_enabled", "gpu_arch_config",
			"analysis_mode", "analysis_stages", "auto_patch_runtime", "tracelens_repo_path", "cli_timeout_seconds"),
	})
	return torch
}

func (s *Serving) readLifecycle(v value) {
	got := v.fields(names("cleanup", "force_reuse", "pid_dir").with(fields{
		"enabled":                check(value.boolean),
		"server_ready_timeout_s": set(&s.ReadyTimeout, value.span),
	}))
	if flag, ok := got["enabled"]; ok && flag.enabled() {
		flag.warnf("no server is kept between runs, since it could be of other code: to reuse one, start it yourself and set %s", BaseURLVar)
	}
}

func unsupportedBenchmarkFields() fields {
	return fields{
		"agentx":         refuse("AgentX", "a different workload"),
		"disaggregation": refuse("disaggregation", "one server in place of separate prefill and decode servers"),
		"run_cmd":        refuse("run_cmd", "a different workload"),
		"run_kind":       skipped("every run is a measurement"),
		"inferencex_ref": skipped("inferencex_path is used as it stands"),
		"sweep_matrix":   skipped("AMD's Magpie never runs it either; use matrix"),
	}
}

// skipped makes the field of a key that has no effect.
func skipped(why string) func(value) {
	return func(v value) { v.warnf("%s is skipped: %s", v.key, why) }
}

// skippedFeature makes the field of a block that has an enabled key besides keys.
func skippedFeature(warning string, keys ...string) func(value) {
	return func(v value) {
		if flag, ok := v.fields(names(keys...).with(fields{"enabled": check(value.boolean)}))["enabled"]; ok && flag.enabled() {
			flag.warnf("%s", warning)
		}
	}
}

func refuse(name, instead string) func(value) {
	return func(v value) {
		if v.enabled() {
			v.errorf("%s is not supported, and without it the benchmark would measure %s: remove %s", name, instead, v.key)
		}
	}
}
