package job

import "fmt"

func (r *taskRun) warnf(format string, args ...any) {
	r.warnings = append(r.warnings, fmt.Sprintf(format, args...))
}

// checkConfig warns of the keys that cannot have the effect they seem to.
func (r *taskRun) checkConfig() {
	if serverGPUs(r.task) == 0 && (r.cfg.MultiNode || r.cfg.NumNodes > 1 || r.cfg.TotalNumGPUs > 0 || r.cfg.GPUsPerNode > 0) {
		r.warnf("ray_config's multi_node, num_nodes, total_num_gpus and gpus_per_node reserve nothing, because both sides of a pair must run on one node: use entrypoint_num_gpus")
	}
	if len(r.cfg.Metadata) > 0 && !r.endpoint.HTTP() {
		r.warnf("ray_config's metadata has no effect, because only a job sent to an http address has a record")
	}
	for _, name := range deviceVars {
		if _, set := r.cfg.EnvVars[name]; set && r.overridesReservation(name) {
			r.warnf("%s in ray_config's env_vars is ignored, because Ray sets it to the GPU that is reserved", name)
		}
	}
	if d := r.demand; !d.Exclusive && (d.NeedGPUNode || d.GPUs > 0 && d.GPUs < 1) {
		r.warnf("entrypoint_num_gpus is %g, so other jobs may use the GPU during the measurement: leave it out to reserve one", d.GPUs)
	}
}
