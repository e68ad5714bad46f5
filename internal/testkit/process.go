package testkit

import (
	"strings"
	"time"

	"github.com/prometheus/procfs"
)

// Patience is how long a test waits for what should take a moment. It is long
// because the machine may be overloaded, and a test that passes never uses it up.
const Patience = 2 * time.Minute

// Eventually reports whether ok becomes true within [Patience].
func Eventually(ok func() bool) bool {
	for start := time.Now(); !ok(); time.Sleep(20 * time.Millisecond) {
		if time.Since(start) > Patience {
			return false
		}
	}
	return true
}

// ProcessesWith returns the command lines of the live processes that have text
// in their environment. Outside Linux it finds none.
func ProcessesWith(text string) []string {
	all, _ := procfs.AllProcs()
	var found []string
	for _, p := range all {
		if env, _ := p.Environ(); strings.Contains(strings.Join(env, "\n"), text) {
			args, _ := p.CmdLine()
			found = append(found, strings.Join(args, " "))
		}
	}
	return found
}
