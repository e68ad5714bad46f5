package harness

import (
	"runtime/debug"
	"sync"
)

// largeOutput is the size from which reading holds the garbage collector close.
const largeOutput = 8 << 20

// largeReads counts the reads of large outputs that are under way.
var largeReads struct {
	sync.Mutex
	count   int
	percent int // the collector's setting before the first
}

// collectOften keeps the heap near what is in use until the function that it
// returns is called. By default garbage may grow to the size of all that is in
// use, which here is mostly the output itself. Text holds no pointers, so the
// extra collections cost little.
func collectOften(outputSize int) (restore func()) {
	if outputSize < largeOutput {
		return func() {}
	}
	largeReads.Lock()
	defer largeReads.Unlock()
	if largeReads.count++; largeReads.count == 1 {
		largeReads.percent = debug.SetGCPercent(20)
	}
	return func() {
		largeReads.Lock()
		defer largeReads.Unlock()
		if largeReads.count--; largeReads.count == 0 {
			debug.SetGCPercent(largeReads.percent)
		}
	}
}
