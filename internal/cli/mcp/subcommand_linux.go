package mcp

import "syscall"

// stopWithParent has a child clean up and end if the server is killed.
func stopWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM} }
