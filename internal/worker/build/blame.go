package build

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/org/magpie-action/internal/worker"
	"github.com/org/magpie-action/internal/worker/program"
	"github.com/org/magpie-action/internal/worker/side"
)

// AttributeFaults returns the faults to lay on each side of a kernel, given those that its
// builds had. A failure that the change cannot have caused is an error.
func (p Pair) AttributeFaults(k *worker.Kernel, faults [2]*program.Fault) ([2]*program.Fault, error) {
	base, head := faults[side.Base], faults[side.Head]
	for which, fault := range faults {
		if fault != nil && p[which].namesAnotherSide(fault) {
			return faults, fmt.Errorf("the build of %s keeps files where base and head share them: "+
				"put its build folder under ${MAGPIE_CACHE}: %s", k.ID(), fault.Error())
		}
	}
	if head == nil {
		return faults, nil
	}
	if tool := missingTool(head); tool != "" {
		return faults, fmt.Errorf("the worker lacks %s, which the build of %s needs: install it, or see magpie doctor: %s", tool, k.ID(), head.Error())
	}
	if base == nil || k.BaseUsesHeadEntry { // base was built by head's entry
		return faults, nil
	}
	if !k.Bisecting && slices.Equal(p[side.Base].gist(base), p[side.Head].gist(head)) {
		return faults, fmt.Errorf("%s fails to build on base as it does on head, so the target branch or the worker is at fault: %s", k.ID(), head.Error())
	}
	shared := *head // other kernels may have the same job
	shared.Reason += " (base does not build either)"
	faults[side.Head] = &shared
	return faults, nil
}

// namesAnotherSide reports whether a fault tells of another side's folder, which a
// build can only have learnt of from files that the two share.
func (b *Builder) namesAnotherSide(f *program.Fault) bool {
	own := b.Side.Dir.Path
	sides := regexp.MustCompile(regexp.QuoteMeta(filepath.Dir(own)) + `/(base|head)-[0-9a-f]{16}`)
	return slices.ContainsFunc(sides.FindAllString(f.Log, -1), func(path string) bool { return path != own })
}

// notFound matches how shells, env, make and Magpie itself tell of a program that is not on PATH.
var notFound = regexp.MustCompile(`(?m): ([\w.+-]+)(?:: (?:[Cc]ommand )?not found$| is not found,)|^(?:\S*env|g?make\S*): ['‘]?([\w.+-]+)['’]?: No such file`)

// missingTool returns the program for want of which a build failed, or "".
func missingTool(f *program.Fault) string {
	found := notFound.FindAllStringSubmatch(f.Error(), -1)
	if len(found) == 0 || !f.NotFound && !strings.Contains(f.Log, "Error 127") {
		return ""
	}
	last := found[len(found)-1]
	return last[1] + last[2]
}

var (
	errorLine = regexp.MustCompile(`(?i)error|fatal|fail|cannot|not found|no such`)
	// incidental matches the name of a temporary file, a line number, a time or a process id.
	incidental = regexp.MustCompile(`/tmp/\S*|[0-9]+`)
)

// gist returns what two failures with one cause have in common: the reason, and
// the lines of the log that tell of an error, or all if none does.
func (b *Builder) gist(f *program.Fault) []string {
	log := incidental.ReplaceAllString(strings.ReplaceAll(f.Log, b.Side.Dir.Path, ""), "")
	lines := strings.Split(log, "\n")
	if errorLine.MatchString(log) {
		lines = slices.DeleteFunc(lines, func(line string) bool { return !errorLine.MatchString(line) })
	}
	slices.Sort(lines)
	return append(slices.Compact(lines), strings.ReplaceAll(f.Reason, b.Side.Dir.Path, ""))
}
