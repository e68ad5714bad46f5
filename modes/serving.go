package modes

import (
	"errors"

	"github.com/org/magpie-action/internal/config"
)

func (p *planner) servingHalf(cell []config.Binding) (*half, error) {
	return nil, errors.ErrUnsupported
}
