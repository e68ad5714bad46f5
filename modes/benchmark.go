package modes

import (
	"context"
	"errors"

	"github.com/org/magpie-action/report"
)

func (r *run) benchmark(ctx context.Context) (*report.Report, error) {
	return nil, errors.ErrUnsupported
}
