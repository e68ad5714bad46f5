package scaffold

import (
	"path"
	"slices"
	"strings"
)

// A rule is one target of a Makefile, with its plain variables filled in.
type rule struct {
	target string
	needs  []string
	recipe string
}

// links reports whether the rule's recipe makes a program of the target's name.
func (r rule) links() bool {
	words := strings.Fields(r.recipe)
	i := slices.Index(words, "-o")
	return i >= 0 && i+1 < len(words) && (words[i+1] == "$@" || words[i+1] == r.target) &&
		!slices.Contains(words, "-c") && !slices.Contains(words, "-shared") && path.Ext(r.target) != ".o" ||
		r.recipe == "" && slices.ContainsFunc(r.needs, func(n string) bool { return n != r.target && stem(n) == r.target && matches(`\.(o|c|cc|cpp)$`, n) })
}

// readRules understands as much of make as a small project's Makefile uses.
func readRules(text string) []rule {
	vars := map[string]string{}
	expand := func(s string) string {
		return compiled(`\$[({]\w+[)}]`).ReplaceAllStringFunc(s, func(ref string) string {
			const longest = 1000 // variables can double one another
			if value, ok := vars[ref[2:len(ref)-1]]; ok && len(value) < longest {
				return value
			}
			return ref
		})
	}
	var rules []rule
	open := 0 // the rules from here on share the recipe being read
	for line := range strings.SplitSeq(strings.ReplaceAll(text, "\\\n", " "), "\n") {
		if recipe, ok := strings.CutPrefix(line, "\t"); ok {
			for i := open; i < len(rules); i++ {
				rules[i].recipe += expand(recipe) + "\n"
			}
			continue
		}
		line, _, _ = strings.Cut(line, "#")
		if m := compiled(`^(\w+)\s*[:?]*=(.*)`).FindStringSubmatch(line); m != nil {
			vars[m[1]] = expand(strings.TrimSpace(m[2]))
		} else if m := compiled(`^([^:=]+):([^=;]*)(;.*)?$`).FindStringSubmatch(expand(line)); m != nil {
			open = len(rules)
			for target := range strings.FieldsSeq(m[1]) {
				if matches(`^\w[\w./+-]*$`, target) {
					rules = append(rules, rule{target, strings.Fields(m[2]), strings.TrimPrefix(m[3], ";")})
				}
			}
		}
	}
	return rules
}

// detectMake adds kernels for each Makefile that builds native code.
func detectMake(r *repo, p *Plan) {
	files := r.find(".", "Makefile", "makefile", "GNUmakefile")
	slices.SortStableFunc(files, func(a, b string) int { return strings.Count(a, "/") - strings.Count(b, "/") })
	for _, file := range files {
		dir := path.Dir(file)
		if withinAny(r.claimed, dir) {
			continue
		}
		kernels := makeKernels(r, file)
		if len(kernels) > 0 {
			r.claimed = append(r.claimed, dir)
		}
		for _, k := range kernels {
			p.add(k)
		}
	}
}

func makeKernels(r *repo, file string) []Kernel {
	dir, text := path.Dir(file), r.read(file)
	rules, sources := readRules(text), r.nativeSources(dir)
	compiles := matches(`\b(CC|CXX|CFLAGS|CXXFLAGS|NVCC|HIPCC|MAKE|cc|gcc|clang|nvcc|hipcc|include)\b|[cg]\+\+|\.(c|o|cpp|cxx|cu|hip)\b`, text)
	if len(sources) == 0 || !compiles {
		return nil
	}
	// A target that hands over to another language's tools is for its detector.
	rules = slices.DeleteFunc(rules, func(r rule) bool { return matches(`\b(go|GO\)|cargo) (test|bench)\b|\bpytest\b`, r.recipe) })
	source := text + r.readAll(sources)
	k := Kernel{ID: r.nameOf(dir), kind: nativeKind(text, sources), dir: dir, paths: nativePaths(dir, source)}
	var testGoals []string
	if tests := named(rules, `^(check|tests?)$`); len(tests) > 0 {
		k.Origin = "the target " + tests[0].target + " of " + file
		k.testcase, testGoals = tests[0].run()
	}
	benchmarks := named(rules, `^(run[_-])?(bench|benchmarks?|perf)$`)
	if len(benchmarks) == 0 || benchmarks[0].recipe == "" && !benchmarks[0].links() {
		benchmarks = slices.DeleteFunc(named(rules, `bench|(^|[_/-])perf`), func(r rule) bool { return !r.links() })
	}
	var kernels []Kernel
	for _, b := range benchmarks {
		k := k
		command, goals := b.run()
		k.Origin, k.compile = "the target "+b.target+" of "+file, makeCommand(slices.Concat(goals, testGoals))
		if len(benchmarks) > 1 {
			k.ID = path.Base(b.target)
		}
		if !strings.HasPrefix(command, "make ") {
			k.measure(command, source)
		} else {
			k.bench, k.wall = command, !printsKnownFormat(source)
		}
		kernels = append(kernels, k)
	}
	if len(kernels) > 0 {
		return kernels
	}
	if k.testcase != "" {
		k.compile = makeCommand(testGoals)
		return []Kernel{k}
	}
	for _, program := range rules {
		if program.links() {
			k.ID, k.Origin = path.Base(program.target), "the target "+program.target+" of "+file
			k.compile, k.testcase = "make "+program.target, "./"+program.target
			kernels = append(kernels, k)
		}
	}
	return kernels
}

func named(rules []rule, expr string) []rule {
	return slices.DeleteFunc(slices.Clone(rules), func(r rule) bool { return !matches(expr, r.target) })
}

// run returns the command that runs a target, and the goals to make first so
// that no run includes a build. An empty goal is the Makefile's default.
func (r rule) run() (command string, goals []string) {
	if r.links() {
		return "./" + r.target, []string{r.target}
	}
	goals = r.needs
	if len(goals) == 0 || slices.ContainsFunc(goals, func(g string) bool { return !matches(`^\w[\w./+-]*$`, g) }) {
		goals = []string{""}
	}
	// A recipe that only starts a program is better run without make's own time.
	if line := strings.TrimLeft(strings.TrimSpace(r.recipe), "@"); matches(`^(\./|\w+/)[\w ./=,+-]*$`, line) {
		return line, goals
	}
	return "make --silent " + r.target, goals
}

func makeCommand(goals []string) string {
	slices.Sort(goals)
	goals = slices.Compact(goals)
	if len(goals) > 1 && goals[0] == "" {
		return "make && make" + strings.Join(goals, " ")
	}
	return strings.TrimSpace("make " + strings.Join(goals, " "))
}
