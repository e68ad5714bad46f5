package build

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/org/magpie-action/internal/worker/program"
	"github.com/org/magpie-action/internal/worker/workspace"
	"github.com/org/magpie-action/report"
)

// This file finds builds that leave a kernel running other code than its own.

// failOverwritten fails each job of which later ones replaced every program, or
// every file if it made no program. Two compile commands that name one output
// do that.
func failOverwritten(lane Jobs) {
	final := workspace.Made{}
	for _, j := range lane {
		maps.Copy(final, j.wrote)
	}
	for _, j := range lane {
		names := slices.Sorted(maps.Keys(j.wrote))
		if programs := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !j.wrote[name].Program }); len(programs) > 0 {
			names = programs
		}
		if len(names) > 0 && !slices.ContainsFunc(names, func(name string) bool { return final[name].Hash == j.wrote[name].Hash }) {
			j.fault = overlapFault("a later compile_command replaced %s, which the one for %s made", strings.TrimPrefix(names[0], "src/"), j.name)
			j.littered = true
		}
	}
}

// failSkipped fails each job that wrote nothing, although the same command did
// for other matrix values. That is make, finding the last cell's output up to date.
func failSkipped(jobs Jobs) {
	writer := map[string]*Job{} // by kernel
	for _, j := range jobs {
		if slices.ContainsFunc(slices.Collect(maps.Values(j.wrote)), func(p workspace.Product) bool { return !p.Cached }) {
			writer[j.Kernel] = j
		}
	}
	for _, j := range jobs {
		if sibling := writer[j.Kernel]; sibling != nil && j.wrote != nil && len(j.wrote) == 0 && !j.failed() {
			j.fault = overlapFault("the compile_command for %s wrote nothing, so it would run what was built for %s", j.name, sibling.name)
			j.littered = true
		}
	}
}

func overlapFault(format string, args ...any) *program.Fault {
	return &program.Fault{
		Kind:   report.FaultBuild,
		Reason: program.Compile.Meaning + ": " + fmt.Sprintf(format, args...) + "; give each kernel and matrix value an output name of its own",
	}
}
