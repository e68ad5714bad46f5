package raytest

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// keeperCommand returns the process that owns a node. It adopts whatever the
// node leaves behind and kills it all when its stdin closes, so a node ends
// with the program that started it, however that ends.
func keeperCommand(n *Node) (*exec.Cmd, error) {
	cmd := self("keeper", append([]string{n.Dir, n.disk}, n.args...)...)
	cmd.Env = append([]string{stageVar + "=keeper"}, n.env...)
	cmd.Dir = "/"
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if n.disk != "" {
		cmd.SysProcAttr.Unshareflags = unix.CLONE_NEWNS
	}
	return cmd, nil
}

func keep(dir, disk string, rayStart []string) {
	done := make(chan struct{}, 2)
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		done <- struct{}{}
	}()
	go func() {
		if err := startNode(dir, disk, rayStart); err != nil {
			fmt.Println(err)
			done <- struct{}{}
			return
		}
		fmt.Print(ready)
		_, _ = reapUntil(0)
	}()
	<-done
	for left := descendants(os.Getpid()); len(left) > 0; left = descendants(os.Getpid()) {
		for _, p := range left {
			_ = unix.Kill(p.PID, unix.SIGKILL)
		}
		time.Sleep(10 * time.Millisecond)
	}
}

func startNode(dir, disk string, rayStart []string) error {
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return err
	}
	if disk != "" {
		if err := unix.Mount("tmpfs", disk, "tmpfs", 0, ""); err != nil {
			return fmt.Errorf("mounting the node's own disk: %w", err)
		}
	}
	if err := errors.Join(prepareHome(filepath.Dir(dir)), os.MkdirAll(filepath.Join(dir, "tmp"), 0o755)); err != nil {
		return err
	}
	// A file and not a pipe, which Ray's daemons would hold open.
	log, err := os.Create(filepath.Join(dir, "start.log"))
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := exec.Command(rayStart[0], rayStart[1:]...)
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Run(); err != nil {
		out, _ := os.ReadFile(log.Name())
		return fmt.Errorf("%w\n%s", err, out)
	}
	return nil
}
