package pipe

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"io"
	"slices"

	"github.com/org/magpie-action/internal/transport"
	"github.com/org/magpie-action/internal/tree"
	"github.com/org/magpie-action/internal/worker"
	"github.com/org/magpie-action/report"
)

// ErrWorkerGone means that the worker's streams closed before it sent an outcome.
var ErrWorkerGone = errors.New("the worker ended without a result")

// A workerConn is the driver's connection to a worker.
type workerConn struct {
	in  *json.Decoder
	out *bufio.Writer
}

func newWorkerConn(from io.Reader, to io.Writer) *workerConn {
	return &workerConn{in: json.NewDecoder(from), out: bufio.NewWriterSize(to, bufferSize)}
}

// send queues v for the next call of receive.
func (c *workerConn) send(v any) error { return json.NewEncoder(c.out).Encode(v) }

// receive flushes what is queued, and waits for the worker's next message.
func (c *workerConn) receive() (message, error) {
	var m message
	if c.out.Flush() != nil || c.in.Decode(&m) != nil {
		return m, ErrWorkerGone
	}
	return m, nil
}

// checkRelease refuses a worker of another release before it has seen the task.
// Release d5b54f3 takes the stamp for a task with no mode, and answers with an
// error and no stamp.
func (c *workerConn) checkRelease(remedy string) error {
	own := ownStamp()
	if err := c.send(own); err != nil {
		return err
	}
	m, err := c.receive()
	if err != nil {
		return err
	}
	return transport.Match(own, m.Stamp, remedy)
}

// run sends the task, and serves the worker until it sends its outcome.
func (c *workerConn) run(ctx context.Context, task *worker.Task, trees tree.Source, progress func(worker.Event)) (transport.Outcome, error) {
	var cases []report.Case
	err := c.send(task)
	for err == nil {
		var m message
		switch m, err = c.receive(); {
		case err != nil:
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
				err = c.send(files)
			}
		default:
			err = trees.Read(ctx, m.Read, func(f tree.File, content io.Reader) error {
				_, err := io.CopyN(c.out, content, f.Size)
				return err
			})
		}
	}
	return transport.Outcome{}, err
}
