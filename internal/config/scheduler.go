package config

// Container says how the container executor runs the worker.
type Container struct {
	Image string
}

func readScheduler(v value, f *File) {
	v.fields(fields{
		"environment":  set(&f.Environment, oneOf("local", "container", "ray")),
		"max_workers":  check(value.count),
		"docker_image": set(&f.Container.Image, value.trimmed),
		"gpu_devices":  check(listOf(value.whole)),
	})
}
