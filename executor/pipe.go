package executor

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/org/magpie-action/internal/tree"
	"github.com/org/magpie-action/internal/worker"
	"github.com/org/magpie-action/report"
)

// This file holds both ends of the conversation with a worker over its
// standard streams. The driver sends the task as a line of JSON. From then on
// the worker sends messages, and the driver speaks only to answer one, so that
// just the files that the worker lacks are sent.

// A message has one of its fields set.
type message struct {
	Event *worker.Event `json:",omitempty"`
	// List asks for a tree's files, as a line of JSON.
	List string `json:",omitempty"`
	// Read asks for the contents of files, end to end with nothing between.
	Read []tree.File `json:",omitempty"`
	// Cases come ahead of the outcome whose report they belong to, a few at a
	// time, so that neither end holds the JSON of them all.
	Cases   []report.Case `json:",omitempty"`
	Outcome *outcome      `json:",omitempty"`
}

const casesPerMessage = 100

// drive is the driver's end. It returns when the worker has sent its outcome.
func drive(ctx context.Context, from io.Reader, to io.Writer, task *worker.Task, trees tree.Source, progress func(worker.Event)) (outcome, error) {
	in, out := json.NewDecoder(from), bufio.NewWriterSize(to, 64<<10)
	err := json.NewEncoder(out).Encode(task)
	var cases []report.Case
	for err == nil {
		var m message
		if err := errors.Join(out.Flush(), in.Decode(&m)); err != nil {
			return outcome{}, errWorkerGone
		}
		switch {
		case m.Outcome != nil:
			if rep := m.Outcome.Report; rep != nil {
				rep.Cases = slices.Concat(cases, rep.Cases)
			}
			return *m.Outcome, nil
		case m.Cases != nil:
			cases = append(cases, m.Cases...)
		case m.Event != nil:
			progress(*m.Event)
		case m.List != "":
			var files []tree.File
			if files, err = trees.Files(ctx, m.List); err == nil {
				err = json.NewEncoder(out).Encode(files)
			}
		default:
			err = trees.Read(ctx, m.Read, func(f tree.File, r io.Reader) error {
				_, err := io.CopyN(out, r, f.Size)
				return err
			})
		}
	}
	return outcome{}, err
}

var errWorkerGone = errors.New("the worker ended without a result")

// workPipe is the worker's end.
func workPipe(ctx context.Context, from io.Reader, to io.Writer) error {
	d := &driver{in: bufio.NewReaderSize(from, 64<<10), out: json.NewEncoder(to)}
	var task worker.Task
	if err := d.receive(&task); err != nil {
		return fmt.Errorf("reading the task: %w", err)
	}
	o := serve(ctx, &task, d, func(e worker.Event) {
		_ = d.send(message{Event: &e}) // a lost driver ends ctx
	})
	if o.Report != nil {
		for cases := range slices.Chunk(o.Report.Cases, casesPerMessage) {
			if err := d.send(message{Cases: cases}); err != nil {
				return err
			}
		}
		o.Report.Cases = nil
	}
	return d.send(message{Outcome: &o})
}

// A driver is the worker's view of the other end.
type driver struct {
	asking  sync.Mutex // held from a question to the end of its answer
	in      *bufio.Reader
	sending sync.Mutex
	out     *json.Encoder
}

var _ tree.Source = (*driver)(nil)

func (d *driver) send(m message) error {
	d.sending.Lock()
	defer d.sending.Unlock()
	return d.out.Encode(m)
}

func (d *driver) receive(v any) error {
	line, err := d.in.ReadBytes('\n')
	if err != nil {
		return err
	}
	return json.Unmarshal(line, v)
}

func (d *driver) Files(_ context.Context, id string) (files []tree.File, err error) {
	d.asking.Lock()
	defer d.asking.Unlock()
	if err := d.send(message{List: id}); err != nil {
		return nil, err
	}
	err = d.receive(&files)
	return files, err
}

func (d *driver) Read(_ context.Context, files []tree.File, each func(tree.File, io.Reader) error) error {
	if len(files) == 0 {
		return nil
	}
	d.asking.Lock()
	defer d.asking.Unlock()
	if err := d.send(message{Read: files}); err != nil {
		return err
	}
	// The whole answer is consumed even after a failure, or the driver would
	// block in sending it and never hear why.
	var failure error
	for _, f := range files {
		content := &io.LimitedReader{R: d.in, N: f.Size}
		if failure == nil {
			failure = each(f, content)
		}
		if _, err := io.CopyN(io.Discard, content, content.N); err != nil {
			return fmt.Errorf("receiving %s: %w", f.Path, err)
		}
	}
	return failure
}
