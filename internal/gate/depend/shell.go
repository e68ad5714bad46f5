package depend

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"
)

// This file finds the files that a shell script names. It cuts the text into words and
// does not parse it, since the same code reads the recipes of makefiles and the
// arguments of CMake, and since a word that names no file does no harm.

// unknown stands in a word for a variable.
const unknown = "\x01"

func lazyRegexp(expr string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expr) })
}

var (
	comment  = lazyRegexp(`(?m)(^|[ \t])#.*`)
	variable = lazyRegexp(`\$\{[^{}]*\}|\$\([\w.@<^*-]+\)|\$(\w+|[@<^*])`)
	// whereabouts matches the ways in which a script asks for a folder.
	whereabouts = lazyRegexp(`\$\((dirname|pwd|realpath|readlink|git rev-parse)[^()]*\)`)
	spaced      = lazyRegexp(`"[^"\n]*"|'[^'\n]*'`)

	fromMake = strings.NewReplacer("$(MAKE)", "make", "${MAKE}", "make", "$$", "$")
	// unquoted also writes a redirection as the flag that names an output.
	unquoted = strings.NewReplacer(`"`, "", `'`, "", `\`, "", "<", " ", ">", " -o ")
	// wildcardsOnly takes the meaning from all in a glob but * and ?.
	wildcardsOnly = strings.NewReplacer("[", "?", "]", "?", "{", "?", "}", "?", `\`, "?", "!", "?")
)

// splitCommands returns the words of each simple command in a script.
func splitCommands(text string) (commands [][]string) {
	text = comment().ReplaceAllString(strings.ReplaceAll(text, "\\\n", " "), "")
	if strings.Contains(text, "$") {
		text = fromMake.Replace(text)
		text = whereabouts().ReplaceAllString(variable().ReplaceAllString(text, unknown), unknown)
		text = strings.ReplaceAll(text, "$(", unknown+"(")
	}
	// What is in quotes may be one name with spaces, or a script within the script.
	var withSpaces []string
	for _, quote := range spaced().FindAllString(text, -1) {
		if strings.Contains(quote, " ") {
			withSpaces = append(withSpaces, quote[1:len(quote)-1])
		}
	}
	text = unquoted.Replace(text)
	for line := range strings.FieldsFuncSeq(text, func(r rune) bool { return strings.ContainsRune("\n;&|()`", r) }) {
		if words := strings.Fields(line); len(words) > 0 {
			commands = append(commands, words)
		}
	}
	if withSpaces != nil {
		commands = append(commands, append([]string{":"}, withSpaces...))
	}
	return commands
}

// partsOf returns what may be a path in a word such as -Isrc, @args, A=a:b or -Wl,-T,x.ld.
func partsOf(word string) []string {
	parts := strings.FieldsFunc(word, func(r rune) bool { return r == '=' || r == ',' || r == ':' })
	for i, part := range parts {
		if len(part) > 2 && part[0] == '-' && strings.ContainsAny(part[1:2], "ILTCSf") {
			part = part[2:]
		}
		parts[i] = strings.TrimPrefix(part, "@")
	}
	return parts
}

// learn adds the words of commands to the vocabulary.
func (w *walk) learn(commands [][]string) {
	for _, words := range commands {
		for _, word := range words {
			for _, part := range partsOf(word) {
				w.vocabulary[part] = true
				w.vocabulary[path.Base(part)] = true
			}
		}
	}
}

// A scope says where the words of one text are looked for.
type scope struct {
	// by names the text, for a [Lead].
	by string
	// start holds the folders that the text may begin in, and current those that it has
	// changed to.
	start, current []string
	// folders holds those that it names.
	folders []string
}

// shell traces a script that starts in the first of dirs, and may know the others.
func (w *walk) shell(text, by string, dirs ...string) {
	w.scripts++
	w.depth++
	defer func() { w.depth-- }()
	if w.lead == nil && (w.scripts > maxScripts || w.depth > maxDepth) {
		why := fmt.Sprintf("may be needed past the limit of %d scripts, %d deep", maxScripts, maxDepth)
		w.lead = &Lead{Why: why}
		if len(w.changed) > 0 {
			w.lead.File = slices.Min(slices.Collect(maps.Keys(w.changed)))
		}
	}
	if w.lead != nil {
		return
	}
	commands := splitCommands(text)
	s := w.newScope(commands, by, dirs)
	for _, words := range commands {
		if program := strings.TrimLeft(words[0], "@-+"); program == "cd" || program == "pushd" {
			s.current = w.foldersAt(s, words[len(words)-1])
			continue
		}
		isTool := w.tool(s, words)
		for i, word := range words {
			w.filesNamed(s, word)
			if !isTool && takesFolder(words, i) {
				w.wholeFolders(s, word[strings.LastIndex(word, "=")+1:])
			}
		}
	}
}

// newScope learns the words of commands, and finds the folders among them.
func (w *walk) newScope(commands [][]string, by string, dirs []string) *scope {
	w.learn(commands)
	s := &scope{by: by, start: dirs, current: dirs[:1]}
	for _, dir := range dirs {
		w.named[dir] = true
	}
	for _, words := range commands {
		for _, word := range words {
			for _, part := range partsOf(word) {
				for _, name := range w.namesFor(s, part, slices.Concat(dirs, s.folders)) {
					if w.isFolder(name) && !slices.Contains(s.folders, name) {
						s.folders = append(s.folders, name)
						w.named[name] = true
					}
				}
			}
		}
	}
	return s
}

// namesFor returns the names that a word stands for, if it is a path from one of dirs.
// One that starts with a variable may be from any folder that has been named.
func (w *walk) namesFor(s *scope, word string, dirs []string) (names []string) {
	if w.absent(word) {
		return nil
	}
	rest, rooted := strings.CutPrefix(strings.TrimLeft(word, unknown), "/")
	if rooted {
		word = rest
		dirs = slices.Concat([]string{"."}, s.start, slices.Sorted(maps.Keys(w.named)))
	}
	for _, dir := range dirs {
		if name := path.Join(dir, word); word != "" && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// absent reports whether a word surely names nothing in the tree, as most words do not.
func (g *Graph) absent(word string) bool {
	base := path.Base(word)
	return g.byBase[base] == nil && base != "." && base != ".." && !strings.ContainsAny(base, "*?"+unknown) &&
		(!g.hidesChanges || !strings.Contains(word, "/"))
}

// foldersAt returns the folders that cd, or a tool's flag, would change to.
func (w *walk) foldersAt(s *scope, word string) []string {
	if strings.Trim(word, unknown) == "" {
		return slices.Concat(s.start, s.folders)
	}
	var found []string
	// The earlier cd may have been in a subshell, or on another line of a recipe.
	for _, from := range [][]string{s.current, s.start} {
		if found = slices.DeleteFunc(w.namesFor(s, word, from), func(name string) bool { return !w.isFolder(name) }); len(found) > 0 {
			return found
		}
	}
	// A build makes it.
	for _, dir := range s.current {
		found = append(found, path.Join(dir, word))
	}
	return found
}

// filesNamed reaches the files that a word names.
func (w *walk) filesNamed(s *scope, word string) {
	dir := slices.Concat(s.current, s.start)[0]
	parts := partsOf(word)
	if !slices.Contains(parts, word) {
		parts = append(parts, word)
	}
	for _, part := range parts {
		dirs := slices.Concat(s.current, s.start)
		if !strings.Contains(part, "*") {
			dirs = append(dirs, s.folders...)
		}
		for _, name := range w.namesFor(s, part, dirs) {
			for _, file := range w.expand(name, part) {
				w.use(file, s.by, dir)
			}
		}
	}
}

// expand returns the files that a name, which was made of word, stands for. A wildcard
// matches anything, and the first variable any word of the vocabulary.
func (w *walk) expand(name, word string) []string {
	if !strings.ContainsAny(name, "*?"+unknown) {
		if w.isFile(name) {
			return []string{name}
		}
		return nil
	}
	if !strings.ContainsFunc(word, unicode.IsLetter) {
		return nil
	}
	files := w.matching(strings.ReplaceAll(name, unknown, "*"))
	before, after, hasVariable := strings.Cut(name, unknown)
	if !hasVariable || strings.ContainsAny(before, "*?") {
		return files
	}
	after = after[:strings.IndexAny(after+"*", "*?"+unknown)]
	return slices.DeleteFunc(files, func(file string) bool {
		value, _, _ := strings.Cut(strings.TrimPrefix(file, before)+"/", cmp.Or(after, "/"))
		return !w.vocabulary[value]
	})
}

// matching returns the files that a shell's glob matches.
func (g *Graph) matching(pattern string) []string {
	return slices.DeleteFunc(g.within(pattern), func(file string) bool {
		return strings.Count(file, "/") != strings.Count(pattern, "/") && !strings.Contains(pattern, "**")
	})
}

// within is [Graph.matching], with all that is in the folders that match.
func (g *Graph) within(pattern string) []string {
	return g.index.Select([]string{wildcardsOnly.Replace(pattern)}, -1)
}

// takesFolder reports whether a command's word at i, if it is a folder, is one whose
// files the command reads, and not one to search, to make or to work in.
func takesFolder(words []string, i int) bool {
	program := path.Base(strings.TrimLeft(words[0], "@-+"))
	if i == 0 || strings.Contains(program, "=") && !slices.ContainsFunc(words[:i], func(word string) bool { return !strings.Contains(word, "=") }) {
		return false
	}
	return !slices.Contains(idlePrograms, program) && !slices.Contains(placeFlags, words[i-1]) &&
		(!strings.Contains(words[i], "=") || strings.HasPrefix(words[i], "--"))
}

var (
	idlePrograms = strings.Fields("echo printf mkdir rm rmdir test [ [[ if export for case dirname git vpath")
	placeFlags   = strings.Fields("-I -L -C -B -S -o -isystem -iquote -idirafter --include-path --rootdir")
)

// wholeFolders reaches all in the folders that a word names, unless the command runs within them.
func (w *walk) wholeFolders(s *scope, word string) {
	for _, name := range w.namesFor(s, word, s.current) {
		if w.isFolder(name) && !slices.ContainsFunc(s.current, func(dir string) bool { return slices.Contains(ancestors(dir), name) }) {
			w.reach(name, "is in a folder that "+s.by+" names")
		}
	}
}
