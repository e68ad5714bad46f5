package depend

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"
)

// This file finds the part of a makefile that some goals need. One makefile often
// builds all of a repository, and what it says of other goals selects nothing.

// maxExpanded bounds, in bytes, the work of expanding a makefile's variables for one run.
const maxExpanded = 4 << 20

// A makefile is one file and those that it includes. Both branches of a conditional count.
type makefile struct {
	files []string
	text  string
	// variables holds all the values that each one is given.
	variables map[string]string
	// rules holds the rules by target, and patterns those for targets with a %.
	rules    map[string][]*rule
	patterns []patternRule
	// always holds the lines that may bear on any goal.
	always      []*rule
	defaultGoal string
}

type rule struct{ targets, prerequisites, recipe string }

type patternRule struct {
	target string
	*rule
}

var (
	assignment = lazyRegexp(`^(?:(?:override|export)\s+)*([\w.-]+)\s*[:+?!]*=(.*)`)
	// reference matches $(NAME), $(NAME:FROM=TO) and the start of $(call NAME,…).
	reference = lazyRegexp(`\$[({](?:([\w.-]+)(?::([^=(){}]*)=([^(){}]*))?[)}]|call\s+([\w.-]+))`)
	// colon matches a rule up to its colon, which is not one within a reference.
	colon = lazyRegexp(`^(?:[^:$]|\$[({][^)}]*[)}]|\$[^({])*:`)
)

// runMake traces a call of make.
func (w *walk) runMake(s *scope, args []string) {
	dirs := s.current
	dir, args := option(args, "-C", "--directory")
	if dir != "" {
		dirs = w.foldersAt(s, dir)
	}
	names := []string{"GNUmakefile", "makefile", "Makefile"}
	file, args := option(args, "-f", "--file")
	if file != "" {
		names = []string{file}
	}
	var goals []string
	overrides := map[string]string{}
	for _, arg := range args {
		if name, value, ok := strings.Cut(arg, "="); ok {
			overrides[name] = value
		} else if !strings.HasPrefix(arg, "-") && strings.Trim(arg, "0123456789") != "" {
			goals = append(goals, arg)
		}
	}
	for _, name := range w.toolFiles(s, dirs, names...) {
		dir := path.Dir(name)
		if file != "" {
			dir = dirs[0]
		}
		if !w.first("make " + name + " " + strings.Join(args, " ")) {
			continue
		}
		m := w.makefile(name, dir)
		for _, file := range m.files {
			w.reach(file, s.by+" reads")
		}
		w.shell(m.needed(goals, overrides), name, dir)
	}
}

// makefile returns the file of a name, as make reads it in the folder dir.
func (g *Graph) makefile(name, dir string) *makefile {
	key := name + "\x00" + dir
	if m := g.makefiles[key]; m != nil {
		return m
	}
	m := &makefile{variables: map[string]string{}, rules: map[string][]*rule{}}
	g.makefiles[key] = m
	rules := g.readMakefile(m, name, dir)
	x := m.newExpansion(nil)
	for _, r := range rules {
		targets := x.expand(r.targets)
		if strings.Contains(targets, "$") {
			m.always = append(m.always, r)
			continue
		}
		for target := range strings.FieldsSeq(targets) {
			if target = path.Clean(target); strings.Contains(target, "%") {
				m.patterns = append(m.patterns, patternRule{target, r})
				continue
			}
			m.rules[target] = append(m.rules[target], r)
			if !strings.HasPrefix(target, ".") || strings.Contains(target, "/") {
				m.defaultGoal = cmp.Or(m.defaultGoal, target)
			}
		}
	}
	m.defaultGoal = cmp.Or(x.expand(m.variables[".DEFAULT_GOAL"]), m.defaultGoal)
	for _, name := range slices.Sorted(maps.Keys(m.variables)) {
		// Make's built-in rules use these.
		if slices.Contains(strings.Fields("VPATH CFLAGS CXXFLAGS CPPFLAGS LDFLAGS LDLIBS"), name) {
			m.always = append(m.always, &rule{recipe: "export " + m.variables[name]})
		}
	}
	return m
}

// readMakefile adds a file's variables to m, and returns its rules.
func (g *Graph) readMakefile(m *makefile, name, dir string) (rules []*rule) {
	if slices.Contains(m.files, name) {
		return nil
	}
	m.files = append(m.files, name)
	text := comment().ReplaceAllString(strings.ReplaceAll(g.text(name), "\\\n", " "), "")
	m.text += text + "\n"
	var last *rule
	defining := ""
	for line := range strings.Lines(text) {
		trimmed := strings.TrimSpace(line)
		keyword, rest, _ := strings.Cut(trimmed, " ")
		switch assigned := assignment().FindStringSubmatch(trimmed); {
		case keyword == "endef":
			defining = ""
		case defining != "":
			m.variables[defining] += line
		case line[0] == '\t' && last != nil:
			last.recipe += line
		case keyword == "define":
			defining = strings.Trim(rest, " =:")
		case slices.Contains([]string{"", "ifeq", "ifneq", "ifdef", "ifndef", "else", "endif"}, keyword):
		case assigned != nil:
			m.variables[assigned[1]] = strings.TrimSpace(m.variables[assigned[1]] + " " + strings.TrimSpace(assigned[2]))
		case keyword == "include" || keyword == "-include" || keyword == "sinclude":
			for _, file := range g.includedMakefiles(m.newExpansion(nil).expand(rest), dir) {
				rules = append(rules, g.readMakefile(m, file, dir)...)
			}
		case colon().MatchString(trimmed):
			end := len(colon().FindString(trimmed))
			last = &rule{targets: trimmed[:end-1], prerequisites: strings.TrimPrefix(trimmed[end:], ":")}
			rules = append(rules, last)
		default:
			m.always = append(m.always, &rule{recipe: line})
		}
	}
	return rules
}

// includedMakefiles returns the files that the arguments of an include name.
func (g *Graph) includedMakefiles(args, dir string) (files []string) {
	for _, word := range slices.Concat(splitCommands(args)...) {
		rest, rooted := strings.CutPrefix(strings.TrimLeft(word, unknown), "/")
		switch name := path.Join(dir, rest); {
		case strings.Contains(rest, "*"):
			files = append(files, g.matching(name)...)
		case g.isFile(name):
			files = append(files, name)
		case rooted:
			files = append(files, g.withSuffix(strings.TrimLeft(rest, "./"))...)
		}
	}
	return files
}

// needed returns a script that names all that the goals need. It is the whole makefile
// where that cannot be told.
func (m *makefile) needed(goals []string, overrides map[string]string) string {
	if slices.ContainsFunc(goals, func(goal string) bool { return strings.Contains(goal, unknown) }) {
		// The variable may be empty, as for the options of make -j $(nproc).
		goals = append(goals, m.defaultGoal)
	}
	if len(goals) == 0 {
		goals = strings.Fields(m.defaultGoal)
	}
	x := m.newExpansion(overrides)
	var script strings.Builder
	// A goal that a pattern rule asks for is not offered to the patterns that match anything.
	type goal struct {
		name    string
		derived bool
	}
	var todo []goal
	apply := func(r *rule, stem string) {
		prerequisites := x.expand(r.prerequisites)
		if stem != "" {
			prerequisites = strings.ReplaceAll(prerequisites, "%", stem)
		}
		script.WriteString("export " + prerequisites + "\n" + x.expand(r.recipe) + "\n")
		for _, word := range slices.Concat(splitCommands(prerequisites)...) {
			for _, name := range partsOf(word) {
				todo = append(todo, goal{name, stem != ""})
			}
		}
	}
	for _, name := range goals {
		todo = append(todo, goal{name: name})
	}
	for _, r := range m.always {
		apply(r, "")
	}
	seen := map[string]bool{}
	for ; len(todo) > 0 && x.left > 0; todo = todo[1:] {
		name := path.Clean(todo[0].name)
		if x.left -= len(name); seen[name] {
			continue
		}
		seen[name] = true
		stem := strings.TrimSuffix(name, path.Ext(name))
		script.WriteString("export " + name + "\n")
		if path.Ext(name) == ".o" || len(m.rules[name]) == 0 && path.Ext(name) == "" {
			script.WriteString("export " + stem + ".c " + stem + ".cc " + stem + ".cpp " + stem + ".cu " + stem + ".hip " + stem + ".S\n")
		}
		for _, r := range m.rules[name] {
			apply(r, stemFor(r, name))
		}
		for _, p := range m.patterns {
			if stem, ok := matchPattern(p.target, name); ok && (p.target != "%" || !todo[0].derived) {
				apply(p.rule, stem)
			}
		}
	}
	if x.left <= 0 {
		return m.text
	}
	return script.String()
}

// stemFor returns what % stands for if r is a static pattern rule, and otherwise "".
func stemFor(r *rule, target string) string {
	pattern, _, _ := strings.Cut(r.prerequisites, ":")
	stem, _ := matchPattern(strings.TrimSpace(pattern), target)
	return stem
}

func matchPattern(pattern, name string) (stem string, ok bool) {
	before, after, isPattern := strings.Cut(pattern, "%")
	stem, starts := strings.CutPrefix(name, before)
	stem, ends := strings.CutSuffix(stem, after)
	if !isPattern || !starts || !ends {
		return "", false
	}
	return stem, stem != ""
}

// An expansion replaces a makefile's variables with their values. It leaves functions as
// they are, with their arguments expanded.
type expansion struct {
	variables, overrides map[string]string
	// open holds the variables that are being expanded, and left the bytes that may still be made.
	open map[string]bool
	left int
}

func (m *makefile) newExpansion(overrides map[string]string) *expansion {
	return &expansion{variables: m.variables, overrides: overrides, open: map[string]bool{}, left: maxExpanded}
}

func (x *expansion) expand(text string) string {
	// The second pass is for a name that is made of another, as in $($(K)_SRCS).
	for pass := 0; pass < 2 && strings.Contains(text, "$"); pass++ {
		text = reference().ReplaceAllStringFunc(text, x.value)
	}
	return text
}

// value returns what one reference stands for, or the reference if that is not known.
func (x *expansion) value(ref string) string {
	m := reference().FindStringSubmatch(ref)
	name := m[1] + m[4]
	from := m[2]
	to := m[3]
	called := m[4] != ""
	value := cmp.Or(x.overrides[name], x.variables[name])
	if x.left -= len(value) + len(ref); x.open[name] || x.left <= 0 {
		return ""
	} else if value == "" {
		return ref
	}
	x.open[name] = true
	value = x.expand(value)
	x.open[name] = false
	if called {
		return "$(" + value + " "
	}
	if from == "" {
		return value
	}
	if !strings.Contains(from, "%") {
		from, to = "%"+from, "%"+to
	}
	// The words are kept as well, since a pattern that is not understood would hide them.
	words := strings.Fields(value)
	for _, word := range words {
		if stem, ok := matchPattern(from, word); ok {
			words = append(words, strings.Replace(to, "%", stem, 1))
		}
	}
	return strings.Join(words, " ")
}
