package scaffold

import (
	"path"
	"slices"
	"strings"
)

// nativePaths selects all of dir but its prose, because a native build may read
// a file of any name. If its scripts or sources reach above dir, so do the paths.
func nativePaths(dir, text string) []string {
	if dir == "." || matches(`\.\./|[^.]\.\.(["\s)]|$)`, text) {
		return []string{"**", "!**/*.md", "!docs", "!.github"}
	}
	return append(globs(dir, "**"), "!**/*.md")
}

func (r *repo) nativeSources(dir string) []string {
	return r.find(dir, "*.c", "*.cc", "*.cpp", "*.cxx", "*.cu", "*.hip")
}

// nativeKind returns the type of the kernels that a build file and its sources make.
func nativeKind(buildFile string, sources []string) string {
	has := func(ext string) bool {
		return slices.ContainsFunc(sources, func(s string) bool { return path.Ext(s) == ext })
	}
	switch {
	case has(".hip") || matches(`\bhipcc\b|\bhip::(device|host)`, buildFile):
		return "hip"
	case has(".cu") || matches(`\bnvcc\b|\bCUDA::`, buildFile):
		return "cuda"
	}
	return "cpu"
}

// measure sets the kernel to measure a command, with the harness that the
// program's source shows.
func (k *Kernel) measure(command, source string) {
	const results = "magpie-results.json"
	switch harnessOf(source) {
	case "Google Benchmark":
		k.bench, k.output = command+" --benchmark_out="+results+" --benchmark_out_format=json", results
		k.install = installGoogleBenchmark
	case "nvbench":
		k.bench, k.output = command+" --json "+results, results
	default:
		k.bench, k.wall = command, !printsKnownFormat(source)
	}
}

func harnessOf(source string) string {
	switch {
	case matches(`benchmark/benchmark\.h|\bbenchmark::(benchmark|State)|-lbenchmark\b`, source):
		return "Google Benchmark"
	case matches(`nvbench/nvbench\.cuh|\bnvbench::`, source):
		return "nvbench"
	}
	return ""
}

// printsKnownFormat reports whether source seems to print what a reader
// recognises unaided.
func printsKnownFormat(source string) bool {
	return matches(`MAGPIE_LATENCY_JSON|"Perf: |\bns/op\b`, source) ||
		matches(`["']unit\\?["']`, source) && matches(`["']value\\?["']`, source)
}

func (r *repo) readAll(files []string) string {
	const most = 50
	var text strings.Builder
	for _, file := range files[:min(len(files), most)] {
		text.WriteString(r.read(file))
	}
	return text.String()
}

// detectGPUSources adds a kernel for each whole program in a .hip or .cu file
// that no build system accounts for.
func detectGPUSources(r *repo, p *Plan) {
	for _, file := range r.find(".", "*.hip", "*.cu") {
		if withinAny(r.claimed, file) || !matches(`\bint\s+main\s*\(`, r.read(file)) {
			continue
		}
		dir, kind := path.Dir(file), nativeKind("", []string{file})
		compiler := map[string]string{"hip": "hipcc -O3", "cuda": "nvcc -O3 -arch=native"}[kind]
		program := "./" + plain(path.Base(file)) + ".out"
		p.add(Kernel{
			ID: stem(file), Origin: "the program " + file, kind: kind, dir: dir,
			paths:    nativePaths(dir, r.read(file)),
			compile:  compiler + " -o " + program + " " + shellWord("./"+path.Base(file)),
			testcase: program,
		})
	}
}

// exampleFor returns an entry to fill in, for a repository in which nothing to
// run was found.
func exampleFor(r *repo) Kernel {
	k := Kernel{
		ID: "my-kernel", Origin: "an example", kind: nativeKind("", r.nativeSources(".")), paths: []string{"src/**"},
		compile: "make", testcase: "./run_tests", bench: "./run_benchmark",
	}
	if python := r.readAll(r.find(".", "*.py")); k.kind == "cpu" && python != "" {
		k.kind, k.compile, k.testcase, k.bench = pythonKind(python), "", "python3 -m pytest", "python3 benchmark.py"
	}
	return k
}
