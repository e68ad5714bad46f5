// Package usage marks the errors that the caller can put right by changing a
// flag, a ref or the config. The front ends give them exit status 2, and every
// other error status 3.
package usage

import (
	"errors"
	"fmt"
)

type marked struct{ error }

func (m marked) Unwrap() error { return m.error }

// Errorf is [fmt.Errorf] for a usage error.
func Errorf(format string, args ...any) error {
	return marked{fmt.Errorf(format, args...)}
}

// Is reports whether err is, or wraps, a usage error.
func Is(err error) bool {
	return errors.As(err, &marked{})
}
