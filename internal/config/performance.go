package config

// Performance says how analyze profiles a kernel.
type Performance struct{}

// inherit fills in what is still open.
func (p *Performance) inherit(from Performance) {}

func readPerformance(v value) (p Performance) {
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
	return p
}
