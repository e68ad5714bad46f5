package pipe

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/org/magpie-action/internal/transport"
	"github.com/org/magpie-action/internal/tree"
	"github.com/org/magpie-action/internal/worker"
)

// Work is the worker's end. It receives one task, runs it, and sends the outcome.
func Work(ctx context.Context, from io.Reader, to io.Writer) error {
	conn := &driverConn{in: bufio.NewReaderSize(from, bufferSize), out: json.NewEncoder(to)}
	if matches, err := conn.checkRelease(); err != nil || !matches {
		return err
	}
	var task worker.Task
	if err := conn.receive(&task); err != nil {
		return fmt.Errorf("reading the task: %w", err)
	}
	return conn.sendOutcome(transport.Run(ctx, &task, conn, func(e worker.Event) {
		_ = conn.send(message{Event: &e}) // a lost driver ends ctx
	}))
}

// A driverConn is the worker's connection to its driver, and its source of trees.
type driverConn struct {
	asking  sync.Mutex // held from a question to the end of its answer
	in      *bufio.Reader
	sending sync.Mutex
	out     *json.Encoder
}

var _ tree.Source = (*driverConn)(nil)

func (c *driverConn) send(m message) error {
	c.sending.Lock()
	defer c.sending.Unlock()
	return c.out.Encode(m)
}

func (c *driverConn) receive(v any) error {
	line, err := c.in.ReadBytes('\n')
	if err != nil {
		return err
	}
	return json.Unmarshal(line, v)
}

// checkRelease answers the driver's stamp, and reports whether the two match. A
// refusal is an outcome too, since a driver of release d5b54f3 reads no stamp.
func (c *driverConn) checkRelease() (matches bool, err error) {
	var driver transport.Stamp
	if err := c.receive(&driver); err != nil {
		return false, fmt.Errorf("reading the driver's release: %w", err)
	}
	answer := message{Stamp: ownStamp()}
	if err := transport.Match(driver, answer.Stamp, "give "+transport.BinaryVar+" a build of the driver's release"); err != nil {
		answer.Outcome = new(transport.Failure(err))
	}
	return answer.Outcome == nil, c.send(answer)
}

func (c *driverConn) sendOutcome(outcome transport.Outcome) error {
	if rep := outcome.Report; rep != nil {
		for cases := range slices.Chunk(rep.Cases, casesPerMessage) {
			if err := c.send(message{Cases: cases}); err != nil {
				return err
			}
		}
		rep.Cases = nil
	}
	return c.send(message{Outcome: &outcome})
}

func (c *driverConn) Files(_ context.Context, id string) (files []tree.File, err error) {
	c.asking.Lock()
	defer c.asking.Unlock()
	if err := c.send(message{List: id}); err != nil {
		return nil, err
	}
	err = c.receive(&files)
	return files, err
}

func (c *driverConn) Read(_ context.Context, files []tree.File, each func(tree.File, io.Reader) error) error {
	if len(files) == 0 {
		return nil
	}
	c.asking.Lock()
	defer c.asking.Unlock()
	if err := c.send(message{Read: files}); err != nil {
		return err
	}
	// The whole answer is consumed even after a failure, or the driver would
	// block in sending it and never hear why.
	var failure error
	for _, f := range files {
		content := &io.LimitedReader{R: c.in, N: f.Size}
		if failure == nil {
			failure = each(f, content)
		}
		if _, err := io.CopyN(io.Discard, content, content.N); err != nil {
			return fmt.Errorf("receiving %s: %w", f.Path, err)
		}
	}
	return failure
}
