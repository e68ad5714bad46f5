package testkit

import (
	"fmt"
	"sync"
	"syscall"
)

// DownAddress returns a loopback HOST:PORT that refuses connections. This
// process holds the port without listening, so nothing else can be there.
var DownAddress = sync.OnceValue(func() string {
	fd, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	if err == nil {
		syscall.CloseOnExec(fd)
		err = syscall.Bind(fd, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}})
	}
	var bound syscall.Sockaddr
	if err == nil {
		bound, err = syscall.Getsockname(fd)
	}
	if err != nil {
		panic(err)
	}
	return fmt.Sprint("127.0.0.1:", bound.(*syscall.SockaddrInet4).Port)
})
