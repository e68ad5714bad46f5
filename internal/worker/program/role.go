package program

import "github.com/org/magpie-action/report"

// A Role is what a command is for, which decides how its faults read.
type Role struct {
	// Key is the config key that holds the command, and TimeoutKey the one
	// that holds its time limit.
	Key, TimeoutKey string
	// Failure is the kind of fault that a non-zero exit is, and Meaning says
	// it in words.
	Failure report.Fault
	Meaning string
}

// The roles of an entry's commands.
var (
	Compile  = Role{"compile_command", "compile_timeout", report.FaultBuild, "did not build"}
	Testcase = Role{"testcase_command", "timeout", report.FaultWrong, "wrong answer"}
	Bench    = Role{"bench_command", "timeout", report.FaultCrash, "did not finish"}
	Profiler = Role{"prof_command", "timeout", report.FaultCrash, "no profile"}
)

// As returns the role for a command that other keys describe.
func (r Role) As(key, timeoutKey string) Role {
	r.Key, r.TimeoutKey = key, timeoutKey
	return r
}
