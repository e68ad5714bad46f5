package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"time"
)

// A child is a program that runs until it is stopped.
type child struct {
	cmd    *exec.Cmd
	log    *os.File
	exited chan struct{}
}

func newChild(ctx context.Context, env []string, program string, args ...string) *child {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env = append(os.Environ(), env...)
	return &child{cmd: cmd, exited: make(chan struct{})}
}

func (c *child) start() (err error) {
	if c.log, err = os.CreateTemp("", "magpie-load-"); err != nil {
		return err
	}
	os.Remove(c.log.Name()) // it lasts while it is open
	c.cmd.Stderr = c.log
	if err := c.cmd.Start(); err != nil {
		return err
	}
	go func() {
		_ = c.cmd.Wait() // failure shows the log
		close(c.exited)
	}()
	return nil
}

func (c *child) stop() {
	_ = c.cmd.Process.Kill() // it may have ended
	<-c.exited
	c.log.Close()
}

// failure adds the end of the child's log to err.
func (c *child) failure(err error) error {
	log, _ := io.ReadAll(io.NewSectionReader(c.log, 0, 1<<30))
	return fmt.Errorf("%s: %w\n%s", c.cmd.Path, err, log[max(0, len(log)-2000):])
}

// A server is a child that listens on loopback.
type server struct {
	*child
	url string
}

// serve starts a program on a free port, and waits until it is healthy.
func serve(ctx context.Context, env []string, program string, args ...string) (*server, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	listener.Close()
	port := strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
	s := &server{newChild(ctx, env, program, append(args, "--host", "127.0.0.1", "--port", port)...), "http://127.0.0.1:" + port}
	if err := s.start(); err != nil {
		return nil, err
	}
	for deadline := time.After(time.Minute); ; {
		if _, err = s.get("/health"); err == nil {
			return s, nil
		}
		select {
		case <-time.After(50 * time.Millisecond):
			continue
		case <-s.exited:
		case <-deadline:
		}
		defer s.stop()
		return nil, s.failure(err)
	}
}

func (s *server) get(path string) ([]byte, error) {
	client := http.Client{Timeout: 10 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}
	resp, err := client.Get(s.url + path)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return nil, errors.New(resp.Status)
	}
	return io.ReadAll(resp.Body)
}
