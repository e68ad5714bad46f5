package modes

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/org/magpie-action/internal/read/harness"
	"github.com/org/magpie-action/internal/worker/program"
)

// A half is one side's part of a command.
type half struct {
	command *command
	side    *side
	check   *check // nil when there is no testcase, or it is what is measured
	bench   *program.Program
	// candidate runs bench, and has its outputs compared.
	candidate *candidate
	// direct, if set, gives a run's result in place of bench, which is then nil.
	direct  func(context.Context) (*harness.Result, time.Duration, error)
	output  string // bench_output as an absolute glob, or empty for stdout
	options harness.Options
	// wallIfUnread times the whole process if no reader knows its output.
	wallIfUnread bool

	// warm is what the last warm-up run reported, and pace how long it took.
	warm *harness.Result
	pace time.Duration
	// generation is that of the caches that it was last warmed up with.
	generation int
	fault      *program.Fault
}

// A check is a testcase, which may cover several cells of a matrix.
type check struct {
	name       string // the matrix values that it depends on
	program    *program.Program
	candidate  *candidate
	generation int
	fault      *program.Fault
}

// run runs the half in a fresh process. The error is a [*program.Fault] if the
// code is to blame, and wraps [harness.ErrConfig] if the config is.
func (h *half) run(ctx context.Context) (*harness.Result, time.Duration, error) {
	if h.direct != nil {
		return h.direct(ctx)
	}
	if err := h.removeOutput(); err != nil {
		return nil, 0, err
	}
	out, err := h.candidate.run(ctx)
	if h.bench.Key == runnerKey {
		err = explainRunner(err)
	}
	var result *harness.Result
	if err == nil {
		result, err = h.read(out)
	}
	if fault, ok := errors.AsType[*program.Fault](err); ok {
		return nil, 0, h.side.tidy(fault)
	}
	return result, out.Took, errors.Join(err, h.removeOutput())
}

func (h *half) read(out program.Output) (*harness.Result, error) {
	if h.options.Format == harness.Wall {
		return wallResult(out.Took), nil
	}
	result, err := h.parse(out.Stdout)
	switch {
	case err == nil:
		return result, nil
	case h.wallIfUnread && (result == nil || errors.Is(err, harness.ErrConfig)):
		h.options.Format = harness.Wall
		return wallResult(out.Took), nil
	case errors.Is(err, harness.ErrConfig):
		return nil, err
	case result != nil && len(result.Failed) > 0:
		return result, nil // each failed row becomes a case
	}
	return nil, &program.Fault{
		Reason: fmt.Sprintf("no valid number from %s: %v", h.bench.Key, oneLine(err)),
		Log:    h.bench.Log(),
	}
}

// oneLine joins a reader's message, less the output that it quotes, which the
// log shows better.
func oneLine(err error) string {
	text := strings.Replace(err.Error(), "; it begins:", "", 1)
	lines := slices.DeleteFunc(strings.Split(text, "\n"), func(line string) bool { return strings.HasPrefix(line, "  | ") })
	return strings.ReplaceAll(strings.Join(lines, ". "), ".   ", " ")
}

func (h *half) parse(stdout []byte) (*harness.Result, error) {
	if h.output == "" {
		return harness.Read(stdout, h.options)
	}
	files, err := h.side.dir.Glob(h.output)
	if err == nil && len(files) == 0 {
		err = fmt.Errorf("it wrote no file that matches bench_output, %s", h.output)
	}
	if err != nil {
		return nil, err
	}
	return harness.ReadFiles(files, h.options)
}

func wallResult(took time.Duration) *harness.Result {
	return &harness.Result{Format: harness.Wall, Measurements: []harness.Measurement{
		{Metric: "time", Value: took.Seconds(), Unit: "s", Better: harness.Lower, Gates: true},
	}}
}

// removeOutput sees to it that no run's result is taken for another's, or
// appended to.
func (h *half) removeOutput() error {
	if h.output == "" {
		return nil
	}
	files, err := h.side.dir.Glob(h.output)
	for _, file := range files {
		if failure := os.Remove(file); !errors.Is(failure, os.ErrNotExist) {
			err = errors.Join(err, failure)
		}
	}
	return err
}
