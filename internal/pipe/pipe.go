// Package pipe talks to a worker over the standard streams of a process.
//
// [Process] is the driver's end and [Work] is the worker's. [Local] is the
// executor that starts this program as the worker. Package container starts a
// container engine in its place.
//
// Everything but the contents of files is a line of JSON:
//
//  1. The driver sends its [transport.Stamp], and the worker answers with its own.
//  2. If they match, the driver sends the task.
//  3. The worker sends messages until it has an outcome. The driver speaks only
//     to answer one, so just the files that the worker lacks are sent.
package pipe

import (
	"github.com/org/magpie-action/internal/transport"
	"github.com/org/magpie-action/internal/tree"
	"github.com/org/magpie-action/internal/worker"
	"github.com/org/magpie-action/report"
)

// A message goes from the worker to the driver, and has one of its fields set.
// Only a refusal has two: Stamp and Outcome.
type message struct {
	Stamp transport.Stamp `json:",omitzero"`
	Event *worker.Event   `json:",omitempty"`
	// List asks for the files of the tree with this id.
	List string `json:",omitempty"`
	// Read asks for the contents of files, end to end with nothing between.
	Read []tree.File `json:",omitempty"`
	// Cases come ahead of the outcome whose report they belong to, a few at a
	// time, so that neither end holds the JSON of them all.
	Cases   []report.Case      `json:",omitempty"`
	Outcome *transport.Outcome `json:",omitempty"`
}

const (
	casesPerMessage = 100
	bufferSize      = 64 << 10
)

func ownStamp() transport.Stamp { return transport.NewStamp(worker.Task{}, message{}) }
