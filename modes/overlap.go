package modes

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/org/magpie-action/internal/worker"
	"github.com/org/magpie-action/internal/worker/program"
	"github.com/org/magpie-action/internal/worker/workspace"
)

// This file finds builds that leave a kernel running other code than its own.

// failOverwritten fails each job of which later ones replaced every program, or
// every file if it made no program. Two compile commands that name one output
// do that.
func failOverwritten(lane []*job) {
	final := workspace.Made{}
	for _, j := range lane {
		maps.Copy(final, j.made)
	}
	for _, j := range lane {
		names := slices.Sorted(maps.Keys(j.made))
		if programs := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !j.made[name].Program }); len(programs) > 0 {
			names = programs
		}
		if len(names) > 0 && !slices.ContainsFunc(names, func(name string) bool { return final[name] == j.made[name] }) {
			j.fault = overlapFault("a later compile_command replaced %s, which the one for %s made", strings.TrimPrefix(names[0], "src/"), j.name)
		}
	}
}

// failSkipped fails each job that wrote nothing, although the same command did
// for other matrix values. That is make, finding the last cell's output up to date.
func failSkipped(jobs []*job) {
	wrote := map[string]*job{}
	for _, j := range jobs {
		if slices.ContainsFunc(slices.Collect(maps.Values(j.made)), func(p workspace.Product) bool { return !p.Cached }) {
			wrote[j.family] = j
		}
	}
	for _, j := range jobs {
		if sibling := wrote[j.family]; sibling != nil && j.made != nil && len(j.made) == 0 && !j.failed() {
			j.fault = overlapFault("the compile_command for %s wrote nothing, so it would run what was built for %s", j.name, sibling.name)
		}
	}
}

func overlapFault(format string, args ...any) *program.Fault {
	return &program.Fault{Reason: didNotBuild + ": " + fmt.Sprintf(format, args...) + "; give each kernel and matrix value an output name of its own"}
}

// warnOfSameBuild points out a change that seems not to have reached the build.
func (r *run) warnOfSameBuild(k *kernel) {
	if r.task.Base.Tree == r.task.Head.Tree || len(k.jobs[head]) == 0 || k.fault[base] != nil || k.fault[head] != nil {
		return
	}
	var digests [2]string
	for which, jobs := range k.jobs {
		for _, j := range jobs {
			if j.recipe != venvRecipe {
				digests[which] += j.digest
			}
		}
	}
	switch {
	case digests[base] != digests[head]:
	case digests[head] == "":
		r.warn("%s: its build wrote no file in its working_dir, so both sides may be running the same code", k.info.ID)
	case k.SourcesDiffer:
		r.warn("%s: its sources differ, but the built files do not, so both sides may be running the same code", k.info.ID)
	}
}

// warnOfCheckout points out an entry that reaches into the driver's own
// checkout, which is the same for both sides.
func (r *run) warnOfCheckout(k *kernel) {
	e := k.Head
	texts := slices.Concat(words(e.Compile), words(e.Testcase), words(e.Bench), slices.Collect(maps.Values(e.Env)))
	for _, name := range e.Builds {
		texts = append(texts, words(r.task.Head.Builds[name].Command)...)
	}
	if r.task.Checkout != "" && !r.task.InPlace && r.task.Mode != worker.Rank && r.task.Mode != worker.Analyze && strings.Contains(r.env.Expand(strings.Join(texts, " ")), r.task.Checkout+"/") {
		r.warn("%s: its entry names the checkout by its full path, so both sides read the same files there: write ${MAGPIE_ROOT} for each side's own", k.info.ID)
	}
}
