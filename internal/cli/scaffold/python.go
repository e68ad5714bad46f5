package scaffold

import (
	"path"
	"strings"
)

// detectPython adds a kernel for each file of pytest benchmarks and each script
// that prints a Triton report.
func detectPython(r *repo, p *Plan) {
	builds := map[string]string{}
	for _, file := range r.find(".", "*.py") {
		text := r.read(file)
		fixture := strings.Contains(text, "benchmark") && matches(`(?m)^\s*def test\w*\([^)]*\bbenchmark\b`, text)
		if !fixture && (!strings.Contains(text, "perf_report") || !matches(`\.run\(`, text)) {
			continue
		}
		k := pythonKernel(r, p, path.Dir(file), text, builds)
		k.ID = strings.TrimPrefix(stem(file), "test_")
		script := shellWord("./" + from(k.dir, file))
		if fixture {
			k.Origin, k.output = "pytest-benchmark tests in "+file, "magpie-results.json"
			k.testcase = "python3 -m pytest " + script + " --benchmark-disable"
			k.bench = "python3 -m pytest " + script + " --benchmark-only --benchmark-max-time=0.2 --benchmark-json=" + k.output
		} else {
			k.Origin, k.kind, k.bench = "Triton's perf_report in "+file, "triton", "python3 "+script
			k.hint = `If the table's columns name no unit, add: metrics: {"*": {unit: ms, better: lower}}`
			if matches(`(?m)^def test\w*\(`, text) {
				k.testcase = "python3 -m pytest " + script
			}
		}
		p.add(k)
	}
}

// detectPytest falls back on a test suite, which is measured as a whole.
func detectPytest(r *repo, p *Plan) {
	tests := r.find(".", "test_*.py", "*_test.py")
	if len(tests) == 0 {
		return
	}
	k := pythonKernel(r, p, path.Dir(tests[0]), r.readAll(tests), map[string]string{})
	k.ID, k.Origin, k.testcase = r.nameOf(k.dir), "the pytest suite in "+folder(k.dir), "python3 -m pytest"
	p.add(k)
}

// pythonKernel starts an entry that imports each side's own copy of the
// project around dir. builds names the build of each project that has one.
func pythonKernel(r *repo, p *Plan, dir, text string, builds map[string]string) Kernel {
	project, _ := r.nearest(dir, "pyproject.toml", "setup.py")
	k := Kernel{
		kind:    pythonKind(text + r.readAll(r.find(project, "*.py"))),
		dir:     project,
		install: installPytest,
		paths:   globs(project, "**/*.{py,toml}"),
	}
	setup := r.read(path.Join(project, "setup.py")) + r.read(path.Join(project, "pyproject.toml"))
	if !matches(`ext[_-]modules|scikit[_-]build|mesonpy|maturin`, setup) {
		k.pythonPath = path.Join("${MAGPIE_ROOT}", project)
		if len(r.find(path.Join(project, "src"), "*.py")) > 0 {
			k.pythonPath += "/src"
		}
		return k
	}
	if builds[project] == "" {
		builds[project] = p.addBuild(build{name: "package", dir: project, venv: true, command: "python3 -m pip install --no-build-isolation -e ."})
		r.claimed = append(r.claimed, project)
	}
	k.build = builds[project]
	k.paths = nativePaths(project, setup)
	return k
}

func pythonKind(text string) string {
	switch {
	case matches(`(?m)^\s*(import|from) triton\b`, text):
		return "triton"
	case matches(`(?m)^\s*(import|from) torch\b`, text) && strings.Contains(text, "cuda"):
		return "pytorch"
	}
	return "cpu"
}
