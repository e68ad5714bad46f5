package depend

import (
	"path"
	"slices"
	"strings"
)

// This file knows which files the common build tools read without being told.

// tool traces the build tool that a command calls, and reports whether there is one. Other
// programs may stand before it, as env and time do.
func (w *walk) tool(s *scope, words []string) bool {
	for i, word := range words {
		args := words[i+1:]
		switch program := path.Base(strings.TrimLeft(word, "@+")); {
		case program == "make" || program == "gmake" || program == "-make":
			w.runMake(s, args)
		case program == "cmake":
			w.runCMake(s, args)
		case program == "go" && len(args) > 0:
			w.runGo(s, args)
		case program == "cargo":
			w.runCargo(s, args)
		case program == "meson" && !slices.Contains(args, "-C"):
			for _, name := range w.toolFiles(s, s.current, "meson.build") {
				w.runMeson(name, s.by)
			}
		case (strings.HasPrefix(program, "pip") || program == "uv") && (slices.Contains(args, "install") || slices.Contains(args, "sync")):
			w.installPython(s, args)
		case word == "-m" && i > 0 && len(args) > 0 && !strings.HasPrefix(args[0], "pip"):
			w.importModule(args[0]+".__main__", s.by, slices.Concat(s.current, s.start)[0])
			return false // a module's arguments are as any program's
		default:
			continue
		}
		return true
	}
	return false
}

// toolFiles returns, for each of dirs, the first of the names that it has. If none has
// any, it tries the folders that the text began in, since a cd may have ended.
func (w *walk) toolFiles(s *scope, dirs []string, names ...string) (files []string) {
	for _, dir := range dirs {
		if i := slices.IndexFunc(names, func(name string) bool { return w.isFile(path.Join(dir, name)) }); i >= 0 {
			files = append(files, path.Join(dir, names[i]))
		}
	}
	if files == nil && slices.Equal(dirs, s.current) && !slices.Equal(dirs, s.start[:1]) && slices.ContainsFunc(dirs, w.isFolder) {
		return w.toolFiles(s, s.start[:1], names...)
	}
	return files
}

// option returns the value of a flag, written as -C x, -Cx, --long x or --long=x, and the
// arguments without it. The value is empty if the flag is absent.
func option(args []string, short, long string) (value string, rest []string) {
	for i, arg := range args {
		if (arg == short || arg == long) && i+1 < len(args) {
			return args[i+1], slices.Concat(args[:i], args[i+2:])
		}
		for _, prefix := range []string{long + "=", short} {
			if value, ok := strings.CutPrefix(arg, prefix); ok && len(prefix) > 1 {
				return value, slices.Concat(args[:i], args[i+1:])
			}
		}
	}
	return "", args
}

// installPython traces the build files of the projects that pip or uv is given.
func (w *walk) installPython(s *scope, args []string) {
	for _, arg := range args {
		folder, _, _ := strings.Cut(arg, "[")
		if arg == "sync" {
			folder = "."
		}
		for _, dir := range w.namesFor(s, folder, s.current) {
			for _, base := range []string{"setup.py", "setup.cfg", "pyproject.toml", "uv.lock"} {
				w.reach(path.Join(dir, base), s.by+" reads")
			}
			if root := path.Join(dir, "CMakeLists.txt"); w.isFile(root) {
				w.cmakeRoots = append(w.cmakeRoots, root)
			}
		}
	}
}

// runMeson reaches all that a meson.build names, and the like for its subfolders.
func (w *walk) runMeson(name, by string) {
	if w.reach(name, by+" reads"); !w.first("meson " + name) {
		return
	}
	commands := splitCommands(strings.NewReplacer("[", " ", "]", " ").Replace(w.text(name)))
	s := w.newScope(commands, name, []string{path.Dir(name)})
	for _, word := range slices.Concat(commands...) {
		w.filesNamed(s, word)
	}
	for _, inner := range w.toolFiles(s, s.folders, "meson.build") {
		w.runMeson(inner, name)
	}
}
