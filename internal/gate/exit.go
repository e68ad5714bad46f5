package gate

import (
	"github.com/org/magpie-action/internal/usage"
	"github.com/org/magpie-action/report"
)

// The exit statuses of every front end.
const (
	ExitPassed  = 0
	ExitBlocked = 1 // by the change
	ExitUsage   = 2 // bad usage or config
	ExitError   = 3 // the machinery failed, or the run was stopped
)

// ExitStatus returns the status for what [Compare] returned.
func ExitStatus(rep *report.Report, err error) int {
	switch {
	case usage.Is(err):
		return ExitUsage
	case err != nil, rep.Verdict == report.Error:
		return ExitError
	case rep.Blocked:
		return ExitBlocked
	}
	return ExitPassed
}
