package executor

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/org/magpie-action/internal/environ"
)

// workContainer is the worker in a container. Its input starts with the
// variables to lay over the image's.
//
// It has no parent to watch, so the end of its input tells it that the driver
// has gone. The container ends with it.
func workContainer(ctx context.Context, from io.Reader, to io.Writer) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	r, w := io.Pipe()
	go func() {
		_, err := io.Copy(w, from)
		_ = w.CloseWithError(err)
		stop(errors.New("the driver has gone"))
	}()

	d := &driver{in: bufio.NewReader(r)}
	var env environ.Env
	if err := d.receive(&env); err != nil {
		return fmt.Errorf("reading the environment: %w", err)
	}
	for name, value := range env {
		if err := os.Setenv(name, value); err != nil {
			return fmt.Errorf("setting %q: %w", name, err)
		}
	}
	return workPipe(ctx, d.in, to)
}
