package gate

import (
	"context"

	"github.com/org/magpie-action/modes"
	"github.com/org/magpie-action/report"
)

// Analysis holds what only [Analyze] and [Rank] need.
type Analysis struct{}

// Analyze builds, checks and profiles the request's head.
func Analyze(ctx context.Context, req Request) (*report.Report, error) {
	return decide(ctx, modes.Analyze, req)
}
