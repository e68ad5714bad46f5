package scaffold

import (
	"path"
	"slices"
)

// detectGo adds a kernel for each package that has benchmarks.
func detectGo(r *repo, p *Plan) {
	var done []string
	for _, file := range r.find(".", "*_test.go") {
		dir := path.Dir(file)
		if slices.Contains(done, dir) || !matches(`(?m)^func Benchmark\w*\(\w+ \*testing\.B\)`, r.read(file)) {
			continue
		}
		module, ok := r.nearest(dir, "go.mod")
		if !ok {
			continue
		}
		done = append(done, dir)
		// The test binary is built once, so that no pair waits for the go command. Runs
		// are short, since a verdict takes dozens and a package may have a hundred cases.
		p.add(Kernel{
			ID: r.nameOf(dir), Origin: "Go benchmarks in " + folder(dir), kind: "cpu", dir: dir, onRunner: true,
			paths:    globs(module, "**/*.{go,s,c,h}", "go.{mod,sum}"),
			compile:  "go test -c -o magpie.test",
			testcase: "./magpie.test",
			bench:    "./magpie.test -test.run='^$' -test.bench=. -test.benchtime=50ms -test.benchmem",
		})
	}
}

func folder(dir string) string {
	if dir == "." {
		return "the top folder"
	}
	return dir
}
