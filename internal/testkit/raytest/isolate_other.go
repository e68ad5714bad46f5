//go:build !linux

package raytest

import (
	"errors"
	"os/exec"
)

// Isolate does nothing on a system without namespaces.
func Isolate() {}

// Isolated reports whether this process runs in the namespaces of [Isolate].
func Isolated() bool { return false }

func keeperCommand(*Node) (*exec.Cmd, error) {
	return nil, errors.New("a Ray cluster of several nodes needs Linux")
}
