package container

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/org/magpie-action/internal/environ"
	"github.com/org/magpie-action/internal/pipe"
)

// Work is the worker's end. The first line of its input holds the variables to
// lay over the image's, and the rest is for [pipe.Work].
//
// It has no parent to watch, so the end of its input tells it that the driver
// has gone. The container ends with it.
func Work(ctx context.Context, from io.Reader, to io.Writer) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	r, w := io.Pipe()
	go func() {
		_, err := io.Copy(w, from)
		_ = w.CloseWithError(err)
		stop(errors.New("the driver has gone"))
	}()

	in := bufio.NewReader(r)
	var env environ.Env
	line, err := in.ReadBytes('\n')
	if err == nil {
		err = json.Unmarshal(line, &env)
	}
	if err != nil {
		return fmt.Errorf("reading the environment: %w", err)
	}
	for name, value := range env {
		if err := os.Setenv(name, value); err != nil {
			return fmt.Errorf("setting %q: %w", name, err)
		}
	}
	return pipe.Work(ctx, in, to)
}
