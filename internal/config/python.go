package config

// Python says how the built-in runner calls a PyTorch or Triton kernel.
type Python struct{}

// Latency is the block of that name, which serves every kernel of a file.
type Latency struct{}

func (p *Python) fields() fields {
	return fields{"bench_target": skipBenchTarget, "get_inputs_func": skipTorchCheck, "get_init_inputs_func": skipTorchCheck}
}

func (p *Python) changes(b *Python, note noteFunc) {}

// inherit fills in what the entry leaves open.
func (p *Python) inherit(l Latency) {}

// UsesRunner reports whether the built-in runner checks or measures the kernel.
func (k *Kernel) UsesRunner() bool { return false }

func skipTorchCheck(v value) {
	v.text()
	v.warnf("%s is skipped: only testcase_command checks a kernel", v.key)
}

func skipBenchTarget(v value) {
	v.fields(names("module", "callable", "get_inputs"))
	v.warnf("bench_target is skipped, so the kernel's command is measured and not this function: time it in a bench_command")
}

func readLatency(v value) (l Latency) {
	v.fields(names("enabled", "method", "primary_metric", "rep_ms", "n_retries", "estimate_reps", "warmup_iters",
		"seed", "kernel_filter", "pythonpath", "timeout_seconds", "output_dir", "bench_target"))
	if v.isMap() && v.enabled() {
		v.warnf("latency's settings are skipped: a MAGPIE_LATENCY_JSON line that a command prints is read without them")
	}
	return l
}
