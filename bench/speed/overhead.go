package main

import (
	"fmt"
	"path/filepath"
	"strconv"
	"time"
)

// overhead charges the whole of each command, start-up and statistics included,
// to the runs that it made of an empty program.
func overhead(l *lab) []row {
	const pairs = 2000
	empty := filepath.Join(l.top, "empty")
	l.write("empty.c", "int main(void) { return 0; }\n")
	l.run("cc", "-O2", "-o", empty, "empty.c")
	// No budget settles a threshold this small, so the pairs are all spent.
	l.write("magpie.yaml", fmt.Sprintf("kernel: {id: empty, type: cpu, bench_command: %s, bench_format: wall}\n"+
		"gate: {threshold: 0.01%%, max_pairs: %d}\n", empty, pairs))
	l.commit()

	ours, theirs := sideBySide(9, func() time.Duration {
		for {
			// An early verdict leaves too few runs to spread the start-up over.
			if rep, took := l.compare(); rep.Cases[0].Pairs >= pairs/2 {
				return took / time.Duration(2*rep.Cases[0].Pairs)
			}
		}
	}, func() time.Duration {
		_, took := l.run("hyperfine", "-N", "--style=none", "--runs", strconv.Itoa(2*pairs), empty)
		return took / (2 * pairs)
	})
	return []row{{
		work:   "Each run of an empty program, against `hyperfine -N`",
		figure: fmt.Sprintf("%.2f× (%.0f µs, %.0f µs)", ours/theirs, ours*1e6, theirs*1e6),
		bound:  "≤ 1.5×", met: ours <= 1.5*theirs,
	}}
}
