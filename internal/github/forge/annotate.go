package forge

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/org/magpie-action/internal/plain"
	"github.com/org/magpie-action/report"
)

const (
	maxAnnotations = 50 // GitHub's limit for one request
	filesPerKernel = 5
	casesPerNote   = 5
)

// An Annotation points at a file that may have made a kernel slower or wrong.
// Which of its lines did is not known. Title and Message are plain text.
type Annotation struct {
	Path, Title, Message string
}

// Annotations returns notes for the changed files of each kernel that has a
// failure or a regression that nobody accepted.
func Annotations(rep *report.Report) []Annotation {
	faults := map[string][]*report.Case{}
	for i := range rep.Cases {
		if c := &rep.Cases[i]; c.Accepted == nil && (c.Verdict == report.Failed || c.Verdict == report.Regression && !c.ReportOnly) {
			faults[c.Kernel] = append(faults[c.Kernel], c)
		}
	}
	var notes []Annotation
	for _, k := range rep.Kernels {
		cases := faults[k.ID]
		delete(faults, k.ID) // a kernel is listed once for each target
		if len(cases) == 0 {
			continue
		}
		title, message := describe(k.ID, cases)
		for _, path := range k.ChangedFiles[:min(len(k.ChangedFiles), filesPerKernel)] {
			notes = append(notes, Annotation{strings.TrimSuffix(path, "/"), title, message})
		}
	}
	return notes[:min(len(notes), maxAnnotations)]
}

func describe(kernel string, cases []*report.Case) (title, message string) {
	slices.SortStableFunc(cases, func(a, b *report.Case) int { return cmp.Compare(severity(b), severity(a)) })
	title = plain.Truncate(plain.Line(kernel), 100) + " regressed"
	if cases[0].Verdict == report.Failed {
		title = strings.TrimSuffix(title, "regressed") + "failed"
	}
	var lines []string
	for _, c := range cases[:min(len(cases), casesPerNote)] {
		what := cmp.Or(c.Reason, string(c.Verdict))
		if c.Verdict == report.Regression && c.Change != nil {
			what = fmt.Sprintf("%s %+.1f%%", c.Metric, *c.Change*100)
		}
		lines = append(lines, plain.Line(plain.Truncate(c.ID(), 200)+": "+plain.Truncate(what, 300)))
	}
	if more := len(cases) - len(lines); more > 0 {
		lines = append(lines, fmt.Sprintf("and %d more", more))
	}
	return title, strings.Join(lines, "\n")
}

func severity(c *report.Case) float64 {
	switch {
	case c.Verdict == report.Failed:
		return math.Inf(1)
	case c.Change == nil:
		return 0
	}
	return math.Abs(math.Log1p(*c.Change))
}
