package config

import (
	"fmt"
	"regexp"
	"strings"
	"sync"
)

var (
	installsTree = sync.OnceValue(func() *regexp.Regexp {
		const (
			pip  = `\bpip[\d.]*(?: +-\S+)* +install\b[^;&|\n]* `
			tree = `['"]?(?:\.\.?|\$\{?(?:MAGPIE_ROOT|PWD)\}?|dist)['"]?(?:/\S*|\[\S*)?['"]?`
		)
		return regexp.MustCompile(pip + `(?:-v*e(?:\.\S*)?|--editable(?:=\S+)?|` + tree + `)(?:[\s;)]|$)` +
			`|\bsetup\.py(?: +[\w=-]+)* +(?:install|develop)\b`)
	})
	// notInstalled matches a line's continuation, and the arguments of pip that
	// may look like the tree without being it.
	notInstalled = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`\\\n| (?:-[rcf]|--(?:requirement|constraint|find-links|cache-dir|log)) +\S+| -e +['"]?git\+\S+`)
	})
	installsAside = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`venv|virtualenv|--target|--prefix|--root|--install-dir| -t |PYTHONUSERBASE`)
	})
)

// CheckInstall returns an error for a build that would put each side's package
// in the machine's one Python, where the later would replace the earlier. venv
// says whether the build runs in the side's own environment.
func CheckInstall(c Command, venv bool) error {
	var steps []string
	for _, step := range c {
		steps = append(steps, step.Shell+strings.Join(step.Argv, " "))
	}
	text := strings.Join(steps, "; ")
	if venv || !strings.Contains(text, "install") && !strings.Contains(text, "develop") {
		return nil
	}
	if installsTree().MatchString(notInstalled().ReplaceAllLiteralString(text, " ")) && !installsAside().MatchString(text) {
		return fmt.Errorf("%s would install base and head over each other, and both would run the same code: "+
			"put it under builds, with venv: true", quote(text))
	}
	return nil
}

// warnOfInstall only warns, since the build may never be run: a comparison
// refuses it when a kernel that needs it is selected.
func (v value) warnOfInstall(c Command, venv bool) {
	if err := CheckInstall(c, venv); err != nil {
		v.warnf("%v", err)
	}
}
