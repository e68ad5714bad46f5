//go:build !linux

package mcp

import "syscall"

// stopWithParent has nothing to ask for here. The child of a killed server ends
// at its next line of progress, which it cannot write.
func stopWithParent() *syscall.SysProcAttr { return nil }
