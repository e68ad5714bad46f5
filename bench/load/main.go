// Load sets the load generator beside vLLM's client, and prints Markdown tables:
// what each costs on a stub server, how many streams ours holds, and whether the
// two agree on a real llama-server. It exits with status 1 when a bound is missed.
//
// Run it from the repository's root after scripts/install-load-client.sh, on a
// quiet machine. Arguments pick some of cost, streams and agreement.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"syscall"
)

const (
	python = ".tools/client/bin/python"
	stub   = ".tools/test/load-stub"
)

var (
	llamaServer = flag.String("llama-server", ".tools/llama/bin/llama-server", "the real server")
	model       = flag.String("model", ".tools/llama/model.gguf", "its model `file`")
	tokenizer   = flag.String("tokenizer", "HuggingFaceTB/SmolLM2-135M-Instruct", "the model's tokenizer, for vLLM's client")
	costPairs   = flag.Int("cost-pairs", 3, "runs of each client on each stub")
	realPairs   = flag.Int("pairs", 10, "runs of each client on each endpoint of the real server")
)

// A part prints its table, and reports whether its bounds were met.
type part func(context.Context, *vllm) (met bool, err error)

var (
	names = []string{"cost", "streams", "agreement"}
	parts = map[string]part{"cost": cost, "streams": streams, "agreement": agreement}
)

func main() {
	log.SetFlags(0)
	log.SetPrefix("load: ")
	flag.Parse()
	chosen := names
	if flag.NArg() > 0 {
		chosen = flag.Args()
	}
	if err := measure(chosen); err != nil {
		log.Fatal(err)
	}
}

func measure(chosen []string) error {
	if slices.ContainsFunc(chosen, func(name string) bool { return parts[name] == nil }) {
		return fmt.Errorf("the arguments are %q: use some of %q", chosen, names)
	}
	if *costPairs < 1 || *realPairs < 2 {
		return errors.New("use at least 1 for -cost-pairs and 2 for -pairs")
	}
	if _, err := os.Stat(python); err != nil {
		return errors.New("vLLM's client is missing: run scripts/install-load-client.sh")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if out, err := exec.CommandContext(ctx, "go", "build", "-o", stub, "./internal/testkit/servetest/cmd/stub").CombinedOutput(); err != nil {
		return fmt.Errorf("building the stub: %w\n%s", err, out)
	}
	v, err := startVLLM(ctx)
	if err != nil {
		return err
	}
	defer v.stop()

	var missed error
	for _, name := range chosen {
		met, err := parts[name](ctx, v)
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		if fmt.Println(); !met {
			missed = errors.New("a bound was missed")
		}
	}
	return missed
}

func outcome(met bool) string {
	if met {
		return "met"
	}
	return "MISSED"
}

// each returns one figure of every run.
func each(runs []run, figure func(run) float64) []float64 {
	values := make([]float64, len(runs))
	for i, r := range runs {
		values[i] = figure(r)
	}
	return values
}
