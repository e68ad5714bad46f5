package config

import (
	"errors"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"
	"mvdan.cc/sh/v3/syntax"
)

// command reads a line for sh, an argv, or a list of argvs. In a list that
// holds an argv, a string is a line for sh.
func (v value) command() Command {
	steps := []value{v}
	if v.isList() && slices.ContainsFunc(v.items(), value.isList) {
		steps = v.items()
	}
	if len(steps) > maxSteps {
		v.errorf("%s has more commands than the limit of %d: move them to a script", v.name(), maxSteps)
		steps = steps[:1]
	}
	var c Command
	for _, step := range steps {
		if step.isList() {
			if argv := step.argv(); argv != nil {
				c = append(c, Step{Argv: argv})
			}
		} else if line := step.shell(); line != "" {
			c = append(c, Step{Shell: line})
		}
	}
	return c
}

func (v value) argv() []string {
	var argv []string
	for i, item := range v.items() {
		arg := item.text()
		// A path may hold a space, but hardly a space and no slash after it.
		if words := strings.Fields(arg); i == 0 && len(words) > 1 && !isPath(words) {
			item.errorf("%s starts with %s, but a list is one program and its arguments: write one string, joined with &&, or a list of lists", v.name(), quote(arg))
		} else if i == 0 && len(words) == 0 && !item.isMap() && !item.isList() {
			item.errorf("%s starts with an empty word: name the program first", v.name())
		}
		argv = append(argv, arg)
	}
	return argv
}

func isPath(words []string) bool {
	for _, w := range words[1:] {
		if strings.ContainsAny(w[:1], "-./$") {
			return false
		}
	}
	return strings.Contains(words[0], "/") && strings.Contains(words[len(words)-1], "/")
}

func (v value) shell() string {
	if isNull(v.node) {
		return ""
	}
	line := v.trimmed()
	// A program would get " --check" as an argument, and may pass over it. In cut -d \  -f1 the space is meant.
	if _, after, found := strings.Cut(line, ` \ `); found && !strings.HasPrefix(after, " ") && v.node.Style != yaml.LiteralStyle {
		v.errorf(`%s has a \ before a space, which sh passes on: YAML has joined the lines already, so remove it or start the value with |`, v.name())
	}
	v.checkShell(line)
	return line
}

// longestChecked keeps the input of the shell's parser short, since it recurses.
const longestChecked = 16 << 10

// checkShell warns, and never refuses, because the worker's sh has the last word.
func (v value) checkShell(line string) {
	if len(line) > longestChecked {
		return
	}
	_, err := syntax.NewParser(syntax.Variant(syntax.LangPOSIX)).Parse(strings.NewReader(line), "")
	if lang, ok := errors.AsType[syntax.LangError](err); ok {
		v.warnf("%s runs under sh, which may lack %s: write [bash, -c, '…']", v.name(), lang.Feature)
	} else if parse, ok := errors.AsType[syntax.ParseError](err); ok {
		v.warnf("%s does not look like valid sh: %s", v.name(), shorten(parse.Text))
	}
}
