// Speed times the magpie binary beside what it has to beat, and prints the
// ratios as Markdown. It exits with status 1 when one misses its bound.
//
// Run it from the repository's root after make build, on a quiet machine. An
// argument picks the rows whose name holds it.
package main

import (
	"fmt"
	"log"
	"os"
	"strings"
)

// A row is one line of the table.
type row struct {
	work, figure, bound string
	met                 bool
}

var benchmarks = []struct {
	name string
	run  func(*lab) []row
}{
	{"overhead", overhead},
	{"verdict", timeToVerdict},
	{"docs", docsOnly},
	{"push", secondPush},
	{"scale", scale},
}

func main() {
	log.SetFlags(0)
	log.SetPrefix("speed: ")
	if len(os.Args) == 3 && os.Args[1] == emitCommand {
		emit(os.Args[2])
		return
	}
	if !run(strings.Join(os.Args[1:], "")) {
		log.Fatal("a bound was missed")
	}
}

func run(filter string) (met bool) {
	met = true
	fmt.Println("| Work | Measured | Bound | |\n|---|---|---|---|")
	for _, b := range benchmarks {
		if !strings.Contains(b.name, filter) {
			continue
		}
		for _, r := range inLab(b.run) {
			fmt.Printf("| %s | %s | %s | %s |\n", r.work, r.figure, r.bound, map[bool]string{true: "met", false: "MISSED"}[r.met])
			met = met && r.met
		}
	}
	return met
}
