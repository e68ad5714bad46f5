package amd

import (
	"fmt"
	"strings"

	"github.com/org/magpie-action/internal/plain"
	"github.com/org/magpie-action/report"
)

// Summary returns the lines of AMD's standard output that scripts look for.
func Summary(rep *report.Report) string {
	rule := strings.Repeat("=", 60) + "\n"
	if ranks(rep) {
		return rule + "COMPARISON RESULTS\n" + verdictLines(rep) + "\n" + rule
	}
	text := rule
	for _, a := range rep.Analyses {
		lines := []string{
			"Kernel: " + a.Kernel, "Type: " + strings.ToUpper(a.Type), "Compiling: " + string(a.Compile.State),
			"Correctness: " + string(a.Correctness.State), "Performance: " + string(a.Performance.State), fmt.Sprintf("Score: %.2f", score(a)),
		}
		if all := problems(a); len(all) > 0 {
			lines = append(lines, "Errors: "+strings.Join(all, "; "))
		}
		text += join(lines) + "\n" + rule
	}
	return text
}

func join(lines []string) string {
	for i, line := range lines {
		lines[i] = plain.Line(line)
	}
	return strings.Join(lines, "\n")
}

func verdictLines(rep *report.Report) string {
	marks := map[report.State]string{report.StageSuccess: "✓", report.StageFailed: "✗", report.StageSkipped: "?"}
	name := func(i int) string {
		if i < 0 || i >= len(rep.Analyses) {
			return "none"
		}
		return fmt.Sprintf("Kernel %d (%s)", i, rep.Analyses[i].Kernel)
	}
	lines, passed := []string{""}, 0
	for i, a := range rep.Analyses {
		mark := marks[a.Correctness.State]
		if a.Correctness.State == report.StageSuccess {
			passed++
		} else if a.Compile.State == report.StageFailed {
			mark = marks[report.StageFailed]
		}
		lines = append(lines, fmt.Sprintf("%s Kernel %d: %s", mark, i, a.Kernel))
	}
	lines[0] = fmt.Sprintf("Correctness: %d/%d passed", passed, len(rep.Analyses))
	winner := "none"
	if k := rep.Ranking; k != nil && k.Winner != nil {
		winner = name(*k.Winner)
	} else if k != nil && len(k.Tied) > 0 {
		var names []string
		for _, i := range k.Tied {
			names = append(names, name(i))
		}
		winner = "none, a tie between " + strings.Join(names, " and ")
	}
	return join(append(lines, "Winner: "+winner))
}
