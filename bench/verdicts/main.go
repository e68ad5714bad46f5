// Verdicts replays timing noise through Magpie's sampler and its peers' rules,
// and prints how often each is right as Markdown. It exits with status 1 when
// the sampler misses a figure that it must reach.
package main

import (
	"flag"
	"fmt"
	"log"

	"github.com/org/magpie-action/internal/sampler/replay"
)

func main() {
	log.SetFlags(0)
	log.SetPrefix("verdicts: ")
	trials := flag.Int("trials", 2000, "trials for each row and rule")
	seed := flag.Int64("seed", 1, "seed of the noise and the coins")
	flag.Parse()

	table, err := replay.Run(replay.Options{Trials: *trials, WideTrials: *trials, Seed: *seed})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Print(table.Markdown())
	missed := table.Missed()
	for _, m := range missed {
		log.Print(m)
	}
	if len(missed) > 0 {
		log.Fatalf("missed %d of the figures that must be reached", len(missed))
	}
}
