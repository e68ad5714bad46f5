package testkit

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"time"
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
	dirs, _ := filepath.Glob("/proc/[0-9]*")
	var found []string
	for _, dir := range dirs {
		if env, _ := os.ReadFile(filepath.Join(dir, "environ")); bytes.Contains(env, []byte(text)) {
			line, _ := os.ReadFile(filepath.Join(dir, "cmdline"))
			found = append(found, strings.ReplaceAll(string(line), "\x00", " "))
		}
	}
	return found
}
