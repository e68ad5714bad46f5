package depend

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"
)

// This file finds the part of a CMake project that a kernel's targets need. Those are
// the targets that its commands name, to build or to run. With none, all are needed.

// A cmakeProject is a CMakeLists.txt and the files that it brings in.
type cmakeProject struct {
	files []string
	// targets and variables hold the calls that say something of each, by its name.
	targets, variables map[string][]*cmakeCall
	// always holds the calls that may bear on any target, and within those that bear on
	// the targets of one folder and of the folders below it.
	always []*cmakeCall
	within map[string][]*cmakeCall
}

// A cmakeCall is one command's arguments, and the source folder that they start from.
type cmakeCall struct {
	file, dir, args string
	// words is args as [splitCommands] cuts it, and mentions the targets and variables
	// that may be among them.
	words    [][]string
	mentions []string
}

var (
	callStart     = lazyRegexp(`(?m)^[ \t]*(\w+)[ \t]*\(`)
	cmakeWord     = lazyRegexp(`\$\{\w+\}|[\w.+-]+`)
	folderCalls   = strings.Fields("include_directories link_directories link_libraries add_compile_options add_definitions configure_file add_custom_command execute_process")
	variableCalls = strings.Fields("set list file string aux_source_directory")
	idleCalls     = strings.Fields("if elseif else endif foreach endforeach function endfunction macro endmacro message install project option add_test")
)

// runCMake notes the projects that a call of cmake configures.
func (w *walk) runCMake(s *scope, args []string) {
	if slices.Contains(args, "--build") || slices.Contains(args, "-E") {
		return
	}
	_, args = option(args, "-B", "")
	var dirs []string
	for _, arg := range args {
		dirs = append(dirs, w.namesFor(s, strings.TrimPrefix(arg, "-S"), s.current)...)
		if strings.TrimPrefix(arg, "-S") == unknown {
			dirs = append(dirs, ".")
		}
	}
	roots := w.toolFiles(s, dirs, "CMakeLists.txt")
	if roots == nil {
		roots = w.toolFiles(s, s.current, "CMakeLists.txt")
	}
	w.cmakeRoots = append(w.cmakeRoots, roots...)
}

// traceCMake traces the projects that were noted, once all the commands have named their targets.
func (w *walk) traceCMake() {
	for _, root := range w.cmakeRoots {
		if !w.first("cmake " + root) {
			continue
		}
		p := w.projects[root]
		if p == nil {
			p = &cmakeProject{targets: map[string][]*cmakeCall{}, variables: map[string][]*cmakeCall{}, within: map[string][]*cmakeCall{}}
			w.projects[root] = p
			w.readCMake(p, root, path.Dir(root))
		}
		for _, file := range append(p.files, path.Join(path.Dir(root), "CMakePresets.json")) {
			w.reach(file, "cmake reads")
		}
		calls := p.needed(w.vocabulary)
		// Every folder is named before any file is looked for.
		scopes := make([]*scope, len(calls))
		for i, call := range calls {
			scopes[i] = w.newScope(call.words, call.file, []string{call.dir, path.Dir(call.file)})
		}
		for i, call := range calls {
			for _, word := range slices.Concat(call.words...) {
				w.filesNamed(scopes[i], word)
			}
		}
	}
}

// readCMake adds the calls of a file, which is read in the source folder dir, to p.
func (g *Graph) readCMake(p *cmakeProject, file, dir string) {
	if !g.isFile(file) || slices.Contains(p.files, file) {
		return
	}
	p.files = append(p.files, file)
	text := comment().ReplaceAllString(g.text(file), "")
	starts := callStart().FindAllStringSubmatchIndex(text, -1)
	// A file often sets a variable to one target's name after another.
	names := map[string]string{"${CMAKE_CURRENT_SOURCE_DIR}": "."}
	expand := func(ref string) string { return cmp.Or(names[ref], ref) }
	for i, at := range starts {
		end := len(text)
		if i+1 < len(starts) {
			end = starts[i+1][0]
		}
		command := strings.ToLower(text[at[2]:at[3]])
		call := &cmakeCall{file: file, dir: dir, args: variable().ReplaceAllStringFunc(text[at[1]:end], expand)}
		args := strings.Fields(strings.NewReplacer(`"`, "", ")", " ").Replace(call.args))
		if command == "set" && len(args) > 0 {
			ref := "${" + args[0] + "}"
			if names[ref] = ""; len(args) == 2 && strings.Contains(args[0], "TARGET") {
				names[ref] = args[1]
			}
		}
		switch {
		case len(args) == 0 || slices.Contains(idleCalls, command):
		case command == "add_subdirectory":
			for _, inner := range g.cmakeFiles(args[0]+"/CMakeLists.txt", dir) {
				g.readCMake(p, inner, path.Dir(inner))
			}
		case command == "include":
			// A bare name is a module, which may be in any folder.
			for _, inner := range slices.Concat(g.cmakeFiles(args[0], dir), g.withSuffix(args[0]+".cmake")) {
				g.readCMake(p, inner, dir)
			}
		default:
			p.add(command, args, call)
		}
	}
}

// cmakeFiles returns the files that a path with variables may be, from the folder dir.
func (g *Graph) cmakeFiles(written, dir string) []string {
	written = variable().ReplaceAllString(written, "*")
	rest, rooted := strings.CutPrefix(written, "*/")
	if !rooted || rest == "CMakeLists.txt" {
		return g.matching(path.Join(dir, written))
	}
	return slices.Concat(g.matching(path.Join(dir, rest)), g.withSuffix(strings.TrimLeft(rest, "./")))
}

// add files a call under the target or variable that it is about. A function of the
// project's own is taken to be about its first argument.
func (p *cmakeProject) add(command string, args []string, call *cmakeCall) {
	subject := args[0]
	// The second argument is the subject of list(APPEND X), file(GLOB X) and my_kernel(NAME x).
	if len(args) > 1 && (subject == "NAME" || subject == "TARGET" || command != "set" && slices.Contains(variableCalls, command)) {
		subject = args[1]
	}
	subject = subject[strings.LastIndex(subject, ":")+1:]
	switch {
	case args[0] == "GLOB_RECURSE":
		call.args = strings.ReplaceAll(call.args, "*.", "**/*.")
	case command == "aux_source_directory":
		call.args = args[0] + "/*.c*"
	}
	call.words = splitCommands(call.args)
	call.mentions = cmakeWord().FindAllString(call.args, -1)
	switch {
	case slices.Contains(folderCalls, command) || strings.HasPrefix(subject, "CMAKE_"):
		p.within[call.dir] = append(p.within[call.dir], call)
	case strings.ContainsAny(subject, "$/"):
		p.always = append(p.always, call)
	case slices.Contains(variableCalls, command):
		p.variables[subject] = append(p.variables[subject], call)
	default:
		p.targets[subject] = append(p.targets[subject], call)
	}
}

// needed returns the calls that bear on the targets among words.
func (p *cmakeProject) needed(words map[string]bool) []*cmakeCall {
	var calls []*cmakeCall
	seen := map[*cmakeCall]bool{}
	add := func(more []*cmakeCall) {
		for _, call := range more {
			if !seen[call] {
				seen[call] = true
				calls = append(calls, call)
			}
		}
	}
	for _, word := range slices.Sorted(maps.Keys(words)) {
		add(p.targets[word])
	}
	if len(calls) == 0 {
		for _, name := range slices.Sorted(maps.Keys(p.targets)) {
			add(p.targets[name])
		}
	}
	add(p.always)
	for i := 0; i < len(calls); i++ {
		for _, dir := range ancestors(calls[i].dir) {
			add(p.within[dir])
		}
		for _, word := range calls[i].mentions {
			add(p.targets[word])
			if name, ok := strings.CutPrefix(word, "${"); ok {
				add(visibleFrom(calls[i].dir, p.variables[strings.TrimSuffix(name, "}")]))
			}
		}
	}
	return calls
}

// visibleFrom returns the settings of a variable that were made in dir or above it. With
// none there, it was handed up from elsewhere, and any of them may count.
func visibleFrom(dir string, settings []*cmakeCall) []*cmakeCall {
	above := ancestors(dir)
	visible := slices.DeleteFunc(slices.Clone(settings), func(call *cmakeCall) bool {
		return !slices.Contains(above, call.dir) && !strings.Contains(call.args, "PARENT_SCOPE")
	})
	if len(visible) == 0 {
		return settings
	}
	return visible
}
