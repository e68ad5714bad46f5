package config

// Device says how a HIP or CUDA kernel is compiled by default, and where its
// device code is found.
type Device struct{}

// Compiling is the block of that name, which serves every kernel of a file.
type Compiling struct{}

func (d *Device) fields() fields { return fields{} }

func (d *Device) changes(b *Device, note noteFunc) {}

// inherit fills in what the entry leaves open.
func (d *Device) inherit(c Compiling) {}

// CompileOnly reports whether the kernel is judged by its built files, and so needs no GPU.
func (k *Kernel) CompileOnly() bool { return false }

func readCompiling(v value) (c Compiling) {
	v.fields(fields{"enable_default_compile": func(v value) {
		if v.boolean() {
			v.errorf("enable_default_compile is not supported, and without it a stale binary could be measured: give each kernel a compile_command")
		}
	}})
	return c
}
