package analyze

import (
	"errors"
	"slices"

	"github.com/org/magpie-action/internal/read/harness"
	"github.com/org/magpie-action/internal/usage"
	"github.com/org/magpie-action/internal/worker/measure"
	"github.com/org/magpie-action/internal/worker/program"
	"github.com/org/magpie-action/report"
)

// A Record is how far one kernel has got: the state of each stage, and its cases.
type Record struct {
	report.Analysis
	Cases []report.Case

	kernel *measure.Kernel
}

// The states of a stage that need no further words.
var (
	Succeeded = report.Stage{State: report.StageSuccess}
	Unreached = Skipped("an earlier stage failed")
)

// Skipped returns the state of a stage that did not run.
func Skipped(reason string) report.Stage {
	return report.Stage{State: report.StageSkipped, Reason: reason}
}

// NewRecord returns the record of a kernel of the given type that has not started.
func NewRecord(k *measure.Kernel, kind string) *Record {
	return &Record{kernel: k, Analysis: report.Analysis{Kernel: k.ID, Type: kind, Correctness: Unreached, Performance: Unreached}}
}

// Failed reports whether any stage has.
func (r *Record) Failed() bool {
	return slices.Contains([]report.State{r.Compile.State, r.Correctness.State, r.Performance.State}, report.StageFailed)
}

// Fail records a fault in one of r's stages, and as a case. name holds its matrix values.
func (r *Record) Fail(stage *report.Stage, name string, f *program.Fault) {
	r.FailWith(stage, r.kernel.FailedCase(name, f))
}

// FailWith is [Record.Fail] for a fault that is a case already.
func (r *Record) FailWith(stage *report.Stage, c report.Case) {
	r.Cases = append(r.Cases, c)
	if stage.State != report.StageFailed {
		*stage = report.Stage{State: report.StageFailed, Reason: c.Reason, Log: c.Log}
	}
}

// RecordError is [Record.Fail] for an error, which it returns unless the code is at fault.
func (r *Record) RecordError(stage *report.Stage, name string, err error) error {
	if fault := program.AsFault(err); fault != nil {
		r.Fail(stage, name, fault)
		return nil
	}
	if errors.Is(err, harness.ErrConfig) {
		return usage.Errorf("kernel %s: %w", r.Kernel, err)
	}
	return err
}
