// Package environ builds the environment that a kernel's commands see: the
// worker's own, less what a pull request must not have, with the config's
// variables laid over it.
package environ

import (
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// An Env maps names to values. Its methods never change it.
type Env map[string]string

// Parse reads NAME=VALUE strings. Of two with one name the later wins.
func Parse(list []string) Env {
	e := make(Env, len(list))
	for _, s := range list {
		if name, value, ok := strings.Cut(s, "="); ok {
			e[name] = value
		}
	}
	return e
}

// List returns NAME=VALUE strings, sorted by name.
func (e Env) List() []string {
	list := make([]string, 0, len(e))
	for _, name := range slices.Sorted(maps.Keys(e)) {
		list = append(list, name+"="+e[name])
	}
	return list
}

var reference = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\$(?:[A-Za-z_]\w*|\{[A-Za-z_]\w*\})`)
})

// Expand replaces $NAME and ${NAME}. An unset name stays as written.
func (e Env) Expand(s string) string {
	return expand(s, func(name string) (string, bool) {
		value, ok := e[name]
		return value, ok
	})
}

func expand(s string, lookup func(name string) (string, bool)) string {
	if !strings.Contains(s, "$") {
		return s
	}
	return reference().ReplaceAllStringFunc(s, func(ref string) string {
		if value, ok := lookup(strings.Trim(ref, "${}")); ok {
			return value
		}
		return ref
	})
}

var mention = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\$\{?#?([A-Za-z_]\w*)|\$\(\((.*?)\)\)`)
})

// Mentions lists the variables that s uses, in any of the shell's forms.
func Mentions(s string) []string {
	var names []string
	for _, m := range mention().FindAllStringSubmatch(s, -1) {
		// Arithmetic names its variables without a dollar.
		names = append(names, strings.FieldsFunc(m[1]+m[2], func(r rune) bool {
			return r != '_' && (r < '0' || r > '9') && (r|0x20 < 'a' || r|0x20 > 'z')
		})...)
	}
	return names
}

// With returns e with vars set as they are.
func (e Env) With(vars map[string]string) Env {
	out := make(Env, len(e)+len(vars))
	maps.Copy(out, e)
	maps.Copy(out, vars)
	return out
}

// IsSearchPath reports whether [Env.Overlay] prepends to the variable.
func IsSearchPath(name string) bool {
	return name == "PATH" || name == "LD_LIBRARY_PATH" || name == "PYTHONPATH" || name == "LIBRARY_PATH"
}

// Overlay returns e with the variables of a config's env block. Their values
// are expanded from each other and from e, and search paths are prepended.
func (e Env) Overlay(vars map[string]string) Env {
	done := make(map[string]string, len(vars))
	open := map[string]bool{}
	var lookup func(string) (string, bool)
	lookup = func(name string) (string, bool) {
		if value, ok := done[name]; ok {
			return value, true
		}
		value, ok := vars[name]
		if !ok || open[name] {
			value, ok = e[name]
			return value, ok || open[name] && IsSearchPath(name)
		}
		open[name] = true
		value = expand(value, lookup)
		if IsSearchPath(name) {
			value = joinPaths(value, e[name])
		}
		// A longer value cannot be passed to a process, and values that double
		// each other would otherwise fill memory.
		done[name] = value[:min(len(value), maxValue+1)]
		return done[name], true
	}
	for _, name := range slices.Sorted(maps.Keys(vars)) {
		lookup(name)
	}
	return e.With(done)
}

// maxValue is Linux's limit on one variable.
const maxValue = 128 << 10

// joinPaths joins search paths, without repeats or the empty entries that
// would stand for the current folder.
func joinPaths(first, second string) string {
	const sep = string(os.PathListSeparator)
	var dirs []string
	for dir := range strings.SplitSeq(first+sep+second, sep) {
		if dir != "" && !slices.Contains(dirs, dir) {
			dirs = append(dirs, dir)
		}
	}
	return strings.Join(dirs, sep)
}
