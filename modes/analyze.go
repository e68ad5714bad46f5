package modes

import (
	"context"
	"errors"

	"github.com/org/magpie-action/report"
)

// Analysis holds what only the modes [Analyze] and [Rank] need.
type Analysis struct{}

func (r *run) analyze(ctx context.Context) (*report.Report, error) {
	return nil, errors.ErrUnsupported
}
