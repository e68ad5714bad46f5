package raytest

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"golang.org/x/sys/unix"
)

// stageVar tells a copy of this program which part it plays.
const stageVar = "MAGPIE_RAYTEST_STAGE"

// Isolate runs this program again in new network, process and mount
// namespaces, and exits with its status. It returns in that copy, or else in
// the original where the machine forbids namespaces or
// MAGPIE_TEST_NO_NAMESPACES is 1. Nothing can be downloaded afterwards.
func Isolate() {
	switch os.Getenv(stageVar) {
	case "":
		if os.Getenv("MAGPIE_TEST_NO_NAMESPACES") != "1" && inNamespaces("probe").Run() == nil {
			exit(supervise(inNamespaces("init")))
		}
	case "probe":
		exit(0, furnish())
	case "init":
		if err := furnish(); err != nil {
			exit(0, err)
		}
		exit(supervise(self("inside", os.Args[1:]...)))
	case "keeper":
		keep(os.Args[1], os.Args[2], os.Args[3:])
		exit(0, nil)
	}
}

// Isolated reports whether this process runs in the namespaces of [Isolate].
func Isolated() bool { return os.Getenv(stageVar) == "inside" }

func exit(status int, err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, "raytest:", err)
		status = 1
	}
	os.Exit(status)
}

func self(stage string, args ...string) *exec.Cmd {
	cmd := exec.Command("/proc/self/exe", args...)
	cmd.Args[0] = os.Args[0]
	cmd.Env = append(os.Environ(), stageVar+"="+stage)
	return cmd
}

func inNamespaces(stage string) *exec.Cmd {
	cmd := self(stage, os.Args[1:]...)
	attr := &syscall.SysProcAttr{
		Cloneflags: unix.CLONE_NEWNET | unix.CLONE_NEWPID | unix.CLONE_NEWNS,
		Pdeathsig:  unix.SIGKILL,
	}
	if os.Getuid() != 0 {
		attr.Cloneflags |= unix.CLONE_NEWUSER
		attr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}}
		attr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}}
	}
	cmd.SysProcAttr = attr
	return cmd
}

// furnish gives new namespaces their own /proc and a working loopback.
func furnish() error {
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return fmt.Errorf("making mounts private: %w", err)
	}
	if err := unix.Mount("proc", "/proc", "proc", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, ""); err != nil {
		return fmt.Errorf("mounting /proc: %w", err)
	}
	sock, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0)
	if err != nil {
		return err
	}
	defer unix.Close(sock)
	lo, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	lo.SetUint16(unix.IFF_UP | unix.IFF_LOOPBACK | unix.IFF_RUNNING)
	return unix.IoctlIfreq(sock, unix.SIOCSIFFLAGS, lo)
}

// supervise runs cmd in this process's place: it passes signals on, reaps
// orphans and returns cmd's exit status.
func supervise(cmd *exec.Cmd) (int, error) {
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, unix.SIGINT, unix.SIGTERM, unix.SIGQUIT)
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	go func() {
		for sig := range signals {
			_ = cmd.Process.Signal(sig)
		}
	}()
	return reapUntil(cmd.Process.Pid)
}

// reapUntil reaps children until pid ends, and returns its exit status.
func reapUntil(pid int) (int, error) {
	for {
		var status unix.WaitStatus
		switch ended, err := unix.Wait4(-1, &status, 0, nil); {
		case errors.Is(err, unix.EINTR):
		case err != nil:
			return 0, err
		case ended == pid && status.Signaled():
			return 128 + int(status.Signal()), nil
		case ended == pid:
			return status.ExitStatus(), nil
		}
	}
}
