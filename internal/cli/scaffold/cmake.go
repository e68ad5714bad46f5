package scaffold

import (
	"path"
	"slices"
	"strings"
)

// A cmakeProject is a top CMakeLists.txt with those below it.
type cmakeProject struct {
	*repo
	dir      string
	text     string // of all its lists
	programs []program
}

type program struct {
	name    string
	dir     string // of its list, from the project's; "" if its place is unknown
	sources []string
	links   string
}

// detectCMake adds a kernel for each benchmark program of each CMake project,
// or failing those, for its tests or its programs.
func detectCMake(r *repo, p *Plan) {
	var tops []string
	lists := r.find(".", "CMakeLists.txt")
	slices.SortStableFunc(lists, func(a, b string) int { return strings.Count(a, "/") - strings.Count(b, "/") })
	for _, list := range lists {
		if dir := path.Dir(list); !withinAny(tops, dir) {
			tops = append(tops, dir)
			readCMake(r, dir).addTo(p)
		}
	}
}

func readCMake(r *repo, dir string) *cmakeProject {
	c := &cmakeProject{repo: r, dir: dir}
	texts := map[string]string{}
	lists := r.find(dir, "CMakeLists.txt")
	for _, list := range lists {
		texts[list] = compiled(`#.*`).ReplaceAllString(r.read(list), "")
		c.text += texts[list] + "\n"
	}
	moved := matches(`RUNTIME_OUTPUT_DIRECTORY|EXECUTABLE_OUTPUT_PATH`, c.text)
	for _, list := range lists {
		text := texts[list]
		if project := slices.Concat(calls(text, "project"), calls(c.text, "project")); len(project) > 0 {
			text = strings.NewReplacer("${PROJECT_NAME}", project[0][0], "${CMAKE_CURRENT_SOURCE_DIR}/", "").Replace(text)
		}
		for _, args := range calls(text, "add_executable") {
			if !matches(`^\w[\w.+-]*$`, args[0]) || slices.Contains(args, "IMPORTED") || slices.Contains(args, "ALIAS") {
				continue
			}
			prog := program{name: args[0]}
			if !moved {
				prog.dir = from(dir, path.Dir(list))
			}
			for _, source := range args[1:] {
				prog.sources = append(prog.sources, path.Join(path.Dir(list), source))
			}
			for _, link := range calls(text, "target_link_libraries") {
				if link[0] == prog.name {
					prog.links += strings.Join(link[1:], " ") + "\n"
				}
			}
			c.programs = append(c.programs, prog)
		}
	}
	return c
}

// calls returns the arguments of each call of a command that has any.
func calls(text, command string) [][]string {
	var all [][]string
	for _, m := range compiled(`(?i)\b`+command+`\s*\(([^)]*)\)`).FindAllStringSubmatch(text, -1) {
		if args := strings.Fields(strings.ReplaceAll(m[1], `"`, "")); len(args) > 0 {
			all = append(all, args)
		}
	}
	return all
}

func (c *cmakeProject) source(prog program) string {
	return prog.links + c.readAll(slices.DeleteFunc(slices.Clone(prog.sources), func(s string) bool { return !c.has(s) }))
}

func (c *cmakeProject) benchmarks() []program {
	var found []program
	for _, prog := range c.programs {
		if harnessOf(c.source(prog)) != "" || matches(`(?i)bench|(^|[_-])perf`, prog.name) {
			found = append(found, prog)
		}
	}
	if len(found) > 0 {
		return found
	}
	// Targets that a loop or a function makes are mostly named after their source.
	for _, file := range c.nativeSources(c.dir) {
		if matches(`(?i)bench|perf`, file) && harnessOf(c.read(file)) != "" {
			found = append(found, program{name: plain(stem(file)), sources: []string{file}})
		}
	}
	return found
}

func (c *cmakeProject) addTo(p *Plan) {
	benchmarks := c.benchmarks()
	tested := matches(`(?i)\b(add_test|gtest_discover_tests|gtest_add_tests|catch_discover_tests)\s*\(`, c.text)
	if len(benchmarks) == 0 && !tested && len(c.programs) == 0 {
		return
	}
	c.claimed = append(c.claimed, c.dir)
	// A build folder in the cache outlasts the run, so later builds are incremental.
	out := `"${MAGPIE_CACHE}"/` + plain(path.Join("build", c.dir))
	list := path.Join(c.dir, "CMakeLists.txt")
	k := Kernel{
		kind:     nativeKind(c.text, c.nativeSources(c.dir)),
		dir:      c.dir,
		onRunner: true,
		paths:    nativePaths(c.dir, c.text),
		build: p.addBuild(build{name: "cmake", dir: c.dir, command: "cmake -S . -B " + out + " -DCMAKE_BUILD_TYPE=Release" + c.options() +
			" &&\ncmake --build " + out + ` --parallel "$(getconf _NPROCESSORS_ONLN)"`}),
	}
	if tested {
		k.testcase = "ctest --test-dir " + out + " --output-on-failure"
	}
	for _, prog := range benchmarks {
		k := k
		k.ID, k.Origin = prog.name, "the CMake target "+prog.name
		source := c.source(prog)
		if harness := harnessOf(source); harness != "" {
			k.Origin += " (" + harness + ")"
		}
		k.measure(prog.command(out), source)
		p.add(k)
	}
	switch {
	case len(benchmarks) > 0:
	case tested:
		k.ID, k.Origin = c.nameOf(c.dir), "the tests of "+list
		p.add(k)
	default:
		for _, prog := range c.programs {
			k.ID, k.Origin, k.testcase = prog.name, "the CMake target "+prog.name, prog.command(out)
			p.add(k)
		}
	}
}

// options turns on the project's own switches for benchmarks and tests.
func (c *cmakeProject) options() string {
	var flags string
	for _, args := range calls(c.text, "option") {
		if matches(`^(\w+_)?(BUILD_|ENABLE_|WITH_)?(BENCH(ES|MARKS?|MARKING)?|TESTS?|TESTING)$`, args[0]) && !matches(`DISABLE|SKIP|NO_|SYSTEM`, args[0]) {
			flags += " -D" + args[0] + "=ON"
		}
	}
	return flags
}

func (prog program) command(out string) string {
	if prog.dir == "" {
		return `"$(find ` + out + ` . -type f -name ` + prog.name + ` | head -n 1)"`
	}
	return out + "/" + shellWord(path.Join(prog.dir, prog.name))
}
