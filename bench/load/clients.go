package main

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/tidwall/gjson"

	"github.com/org/magpie-action/internal/read/inferencex"
	"github.com/org/magpie-action/internal/worker/serving/loadgen"
)

// A run is one client's result, and the CPU time that it took to get it.
type run struct {
	*inferencex.Result
	cpu float64 // seconds
}

func (r run) tokensPerCPUSecond() float64 { return float64(r.TotalOutputTokens) / r.cpu }

// ours counts all of Run, which makes the prompts and the figures too.
func ours(ctx context.Context, w loadgen.Workload) (run, error) {
	runtime.GC()
	before := cpuTime()
	result, err := loadgen.Run(ctx, w)
	if err != nil {
		return run{}, err
	}
	return run{result, (cpuTime() - before).Seconds()}, result.Fault()
}

func cpuTime() time.Duration {
	var u syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &u) // fails only for a bad argument
	return time.Duration(u.Utime.Nano() + u.Stime.Nano())
}

// A vllm is client.py, which stays up because its imports take many seconds.
type vllm struct {
	*child
	orders  io.Writer
	results *bufio.Reader
}

func startVLLM(ctx context.Context) (*vllm, error) {
	c := newChild(ctx, []string{"no_proxy=127.0.0.1", "NO_PROXY=127.0.0.1"}, python, "bench/load/client.py")
	orders, err := c.cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	results, err := c.cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	return &vllm{c, orders, bufio.NewReader(results)}, c.start()
}

// run takes a workload of fixed lengths, with no warm-up and no rate.
//
// llama-server fails a request whose answer is not valid UTF-8, which this
// client's random prompts now and then bring about. Such a run gets new prompts.
func (v *vllm) run(_ context.Context, w loadgen.Workload) (run, error) {
	for tries := 1; ; tries++ {
		r, err := v.once(w)
		switch {
		case err != nil:
			return run{}, v.failure(err)
		case r.Fault() == nil:
			return r, nil
		case tries == 3:
			return run{}, fmt.Errorf("vLLM's client: %w", r.Fault())
		}
		log.Printf("running vLLM's client again: %.100s", r.Fault())
		w.Seed += 1 << 10
	}
}

func (v *vllm) once(w loadgen.Workload) (run, error) {
	backend := "openai"
	if strings.Contains(w.Endpoint, "chat") {
		backend = "openai-chat"
	}
	args := []string{
		"--backend", backend, "--base-url", w.BaseURL, "--endpoint", w.Endpoint, "--model", w.Model, "--tokenizer", *tokenizer,
		"--dataset-name", "random", "--random-input-len", strconv.Itoa(w.InputLen), "--random-output-len", strconv.Itoa(w.OutputLen),
		"--num-prompts", strconv.Itoa(w.Prompts), "--max-concurrency", strconv.Itoa(w.Concurrency), "--seed", strconv.FormatUint(w.Seed, 10),
		"--ignore-eos", "--temperature", "0", "--percentile-metrics", "ttft,tpot,itl,e2el", "--disable-tqdm", "--save-detailed",
	}
	if w.Model == realModel {
		// llama-server may drop a connection as it is reused, which this client counts as a failure.
		args = append(args, "--header", "Connection=close")
	}
	if err := json.NewEncoder(v.orders).Encode(args); err != nil {
		return run{}, err
	}
	line, err := v.results.ReadBytes('\n')
	if err != nil {
		return run{}, err
	}
	r := run{Result: new(inferencex.Result), cpu: gjson.GetBytes(line, "cpu_seconds").Float()}
	return r, json.Unmarshal(line, r.Result)
}

// pairs runs the workload n times with each client. They take turns to go first,
// and every run has new prompts.
func pairs(ctx context.Context, v *vllm, w loadgen.Workload, n int) (magpie, other []run, err error) {
	clients := [2]func(context.Context, loadgen.Workload) (run, error){ours, v.run}
	var runs [2][]run
	for i := range 2 * n {
		which := (i + i/2) % 2
		w.Seed++
		r, err := clients[which](ctx, w)
		if err != nil {
			return nil, nil, err
		}
		runs[which] = append(runs[which], r)
	}
	return runs[0], runs[1], nil
}
