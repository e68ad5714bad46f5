package config

import (
	"path"
	"reflect"
	"slices"
)

// Kernel returns the kernel with the given id. A nil File has none.
func (f *File) Kernel(id string) (Kernel, bool) {
	if f != nil {
		for _, k := range f.Kernels {
			if k.ID == id {
				return k, true
			}
		}
	}
	return Kernel{}, false
}

// A noteFunc records key as changed if its two values differ.
type noteFunc func(key string, x, y any)

// ChangedKeys returns the keys of kernel id's entry whose meaning differs
// between two files, followed by builds.NAME for each changed build that both
// entries name. It returns nil unless both files have the kernel.
func ChangedKeys(a, b *File, id string) []string {
	x, inA := a.Kernel(id)
	y, inB := b.Kernel(id)
	if !inA || !inB {
		return nil
	}
	x, y = a.Inherit(x), b.Inherit(y)
	var changed []string
	note := func(key string, x, y any) {
		if !reflect.DeepEqual(x, y) {
			changed = append(changed, key)
		}
	}
	note("type", x.Type, y.Type)
	note("paths", x.Paths, y.Paths)
	note("source_files", x.SourceFiles, y.SourceFiles)
	note("working_dir", path.Clean(x.WorkingDir), path.Clean(y.WorkingDir))
	note("build", x.Builds, y.Builds)
	note("compile_command", x.Compile, y.Compile)
	note("testcase_command", x.Testcase, y.Testcase)
	note("bench_command", x.Bench, y.Bench)
	note("bench_output", x.BenchOutput, y.BenchOutput)
	note("bench_format", x.Output.Format, y.Output.Format)
	note("bench_table", x.Output.Table, y.Output.Table)
	note("bench_pattern", x.Output.Pattern, y.Output.Pattern)
	note("metrics", x.Output.Metrics, y.Output.Metrics)
	note("matrix", x.Matrix, y.Matrix)
	note("env", x.Env, y.Env)
	note("cpus", x.CPUs, y.CPUs)
	note("fail_pattern", x.FailPattern, y.FailPattern)
	note("timeout", x.Timeout, y.Timeout)
	note("compile_timeout", x.CompileTimeout, y.CompileTimeout)
	x.Serving.changes(y.Serving, note)
	x.Answers.changes(&y.Answers, note)
	x.Python.changes(&y.Python, note)
	x.Device.changes(&y.Device, note)
	for _, name := range y.Builds {
		if slices.Contains(x.Builds, name) {
			note("builds."+name, a.Builds[name], b.Builds[name])
		}
	}
	return changed
}
