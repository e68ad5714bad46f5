package job

import (
	"github.com/org/magpie-action/internal/ray/pack"
	"github.com/org/magpie-action/internal/transport"
	"github.com/org/magpie-action/internal/worker"
	"github.com/org/magpie-action/report"
)

// specFile is the one file of the package that has the job's id as its name.
const specFile = "spec.json"

// A spec is everything that the worker is told.
type spec struct {
	// Stamp is the driver's. Its Format lies where release d5b54f3 looks for
	// its own, so that a worker of that release refuses the spec too.
	transport.Stamp
	TaskID string
	Task   worker.Task
	Trees  pack.Manifest
	Env    map[string]string
	// SharedStorage is empty for the default.
	SharedStorage string
	// ShowGPUs means that no GPU is reserved, and the task may use the node's.
	ShowGPUs bool
	// CPUs is how many are reserved, and CPUsAsked means that the user chose so many.
	CPUs      float64
	CPUsAsked bool
}

// A result is the last thing that the worker writes to the job's log.
type result struct {
	// Stamp is the worker's.
	transport.Stamp
	Outcome transport.Outcome
	// Damaged says what is wrong with a package. Nothing was run.
	Damaged string `json:",omitempty"`
}

func ownStamp() transport.Stamp { return transport.NewStamp(spec{}, worker.Event{}, result{}) }

// unpack returns the report of a worker of this release, or else an error.
func (r result) unpack(remedy string) (*report.Report, error) {
	if err := transport.Match(ownStamp(), r.Stamp, remedy); err != nil {
		return nil, err
	}
	if r.Damaged != "" {
		return nil, &clusterFault{cause: "the node has a damaged copy of what was sent: " + r.Damaged, damaged: true}
	}
	return r.Outcome.Unpack()
}
