package raytest

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/prometheus/procfs"
)

// NodeOptions describe one node.
type NodeOptions struct {
	CPUs, GPUs int
	Resources  map[string]float64
	Labels     map[string]string
	Env        []string // added to the environment of ray start
	Args       []string // added to its arguments
}

// A Node is one ray start, and everything that came of it.
type Node struct {
	IP string
	// Dir holds the node's cache and tmp folders, as the node names it.
	Dir string

	args, env []string
	disk      string // the folder that only this node sees, if any
	keeper    *exec.Cmd
	lifeline  io.Closer
}

func (c *Cluster) newNode(ip string, opts NodeOptions, role []string) (*Node, error) {
	ports, err := freePorts(1)
	if err != nil {
		return nil, err
	}
	n := &Node{IP: ip, Dir: filepath.Join(c.dir, ip)}
	n.args = slices.Concat([]string{
		filepath.Join(installDir(), "bin", "ray"), "start", "--disable-usage-stats",
		"--node-ip-address=" + ip, "--dashboard-agent-listen-port=" + ports[0],
		"--num-cpus=" + strconv.Itoa(opts.CPUs), "--num-gpus=" + strconv.Itoa(opts.GPUs),
		"--object-store-memory=100000000", "--min-worker-port=0", "--max-worker-port=0",
	}, role, opts.Args)
	if opts.Resources != nil {
		resources, _ := json.Marshal(opts.Resources)
		n.args = append(n.args, "--resources="+string(resources))
	}
	if opts.Labels != nil {
		labels, _ := json.Marshal(opts.Labels) // the only form that older releases take
		n.args = append(n.args, "--labels="+string(labels))
	}
	// Nothing else is inherited: no proxy, no credential, no RAY_ADDRESS.
	n.env = slices.Concat(c.Env(), []string{
		"PATH=" + os.Getenv("PATH"),
		"TMPDIR=" + filepath.Join(n.Dir, "tmp"),
		"MAGPIE_CACHE_DIR=" + filepath.Join(n.Dir, "cache"),
		"TEST_NODE=" + ip,
		"RAY_memory_monitor_refresh_ms=0", // a busy machine must not kill jobs
		"GRPC_ENABLE_FORK_SUPPORT=0",      // with it, the ray:// server's children crash at random
		"RAY_raylet_start_wait_time_s=120",
		"RAY_agent_register_timeout_ms=120000",
	}, opts.Env)
	if Isolated() && ip != headIP {
		n.disk = c.dir
	}
	return n, nil
}

// Start starts a node that is not running.
func (n *Node) Start(ctx context.Context) error {
	cmd, err := keeperCommand(n)
	if err != nil {
		return err
	}
	if n.lifeline, err = cmd.StdinPipe(); err != nil {
		return err
	}
	out, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	n.keeper = cmd
	lifeline := n.lifeline
	defer context.AfterFunc(ctx, func() { lifeline.Close() })()

	reply := bufio.NewReader(out)
	if line, _ := reply.ReadString('\n'); line != ready {
		rest, _ := io.ReadAll(reply)
		n.Stop()
		return fmt.Errorf("starting Ray on %s: %s%s", n.IP, line, rest)
	}
	return nil
}

// Stop kills everything on the node, as a power cut would.
func (n *Node) Stop() {
	if n.keeper != nil {
		n.lifeline.Close()
		_ = n.keeper.Wait()
		n.keeper = nil
	}
}

// Path returns where this process finds a file that the node names path.
func (n *Node) Path(path string) string {
	return filepath.Join("/proc", strconv.Itoa(n.keeper.Process.Pid), "root", path)
}

// A Process is one that runs on a node.
type Process struct {
	PID     int
	Command string // its arguments, joined by spaces
}

// Processes lists those on the node whose command holds text, orphans too.
func (n *Node) Processes(text string) []Process {
	if n.keeper == nil {
		return nil
	}
	return slices.DeleteFunc(descendants(n.keeper.Process.Pid), func(p Process) bool {
		return !strings.Contains(p.Command, text)
	})
}

// KillRaylet kills the node's raylet, and leaves the rest to fend for itself.
func (n *Node) KillRaylet() {
	for _, p := range n.Processes("--raylet_socket_name=") {
		_ = syscall.Kill(p.PID, syscall.SIGKILL)
	}
}

// descendants lists the live processes below root.
func descendants(root int) []Process {
	children := map[int][]procfs.Proc{}
	all, _ := procfs.AllProcs()
	for _, p := range all {
		if stat, err := p.Stat(); err == nil && stat.State != "Z" {
			children[stat.PPID] = append(children[stat.PPID], p)
		}
	}
	var found []Process
	for queue := children[root]; len(queue) > 0; queue = append(queue[1:], children[queue[0].PID]...) {
		args, _ := queue[0].CmdLine()
		found = append(found, Process{queue[0].PID, strings.Join(args, " ")})
	}
	return found
}

// ready is the line with which a keeper says that its node is up.
const ready = "ready\n"
