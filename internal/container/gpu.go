package container

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/org/magpie-action/internal/environ"
	"github.com/org/magpie-action/internal/usage"
	"github.com/org/magpie-action/internal/worker"
	"github.com/org/magpie-action/internal/worker/workspace"
)

// addGPUs hands over the GPUs that the driver may use, if a kernel needs one.
func (c *Executor) addGPUs(l *launch, e *engine, task *worker.Task, host environ.Env) error {
	wanted := slices.ContainsFunc(task.Kernels, func(k worker.Kernel) bool { return k.Base.OnGPU() || k.Head != nil && k.Head.OnGPU() })
	has := func(device string) bool {
		_, err := os.Stat(filepath.Join(c.dev, device))
		return err == nil
	}
	if wanted && has("kfd") {
		if err := c.addAMD(l, e, host); err != nil {
			return err
		}
	}
	// WSL has no device of NVIDIA's own.
	if wanted && (has("nvidiactl") || host.LookPath("nvidia-smi", "/") != "") {
		if added, err := c.addNVIDIA(l, e, host); added || err != nil {
			return err
		}
	}
	// CUDA's images ask for every GPU, and get them where NVIDIA's runtime is the default.
	l.add("--env=NVIDIA_VISIBLE_DEVICES=void")
	return nil
}

// addNVIDIA shows the container only the chosen GPUs, which it numbers from 0.
func (c *Executor) addNVIDIA(l *launch, e *engine, host environ.Env) (added bool, err error) {
	name := "CUDA_VISIBLE_DEVICES"
	if _, set := host[name]; !set && !slices.Contains([]string{"", "all", "void"}, host["NVIDIA_VISIBLE_DEVICES"]) {
		name = "NVIDIA_VISIBLE_DEVICES"
	}
	ids, limited, err := c.chooseGPUs(host, name)
	switch {
	case err != nil || limited && len(ids) == 0:
		return false, err
	case limited:
		l.env[workspace.HostGPUsVar] = strings.Join(ids, ",")
	default:
		ids = []string{"all"}
	}
	switch {
	case e.podman:
		for _, id := range ids {
			l.add("--device=nvidia.com/gpu=" + id)
		}
	case limited:
		l.add(`--gpus="device=` + strings.Join(ids, ",") + `"`) // the value is CSV
	default:
		l.add("--gpus=all")
	}
	return true, nil
}

// addAMD shows the container every GPU, under the host's numbers, and leaves
// the choice among them to the variables, as it is on the host.
func (c *Executor) addAMD(l *launch, e *engine, host environ.Env) error {
	// HIP's variables choose among the GPUs that ROCr's has left.
	innermost := "ROCR_VISIBLE_DEVICES"
	for _, name := range []string{innermost, "CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES"} {
		if value, set := host[name]; set {
			l.env[name] = value
			innermost = name
		}
	}
	ids, limited, err := c.chooseGPUs(host, innermost)
	if err != nil || limited && len(ids) == 0 {
		return err
	}
	if limited {
		l.env[innermost] = strings.Join(ids, ",")
	}
	devices, _ := filepath.Glob(filepath.Join(c.dev, "dri", "renderD*"))
	var groups []string
	for _, device := range append(devices, filepath.Join(c.dev, "kfd")) {
		l.add("--device=" + device)
		// By number, since an image's render group is seldom the host's.
		if info, err := os.Stat(device); err == nil {
			groups = append(groups, fmt.Sprint(info.Sys().(*syscall.Stat_t).Gid))
		}
	}
	switch {
	case e.rootless && e.podman:
		groups = []string{"keep-groups"}
	case e.rootless:
		groups = nil // they have no number in its namespace
	}
	for _, group := range slices.Compact(slices.Sorted(slices.Values(groups))) {
		l.add("--group-add=" + group)
	}
	return nil
}

// chooseGPUs applies gpu_devices to the GPUs that the host's variable allows,
// so that a config can narrow the choice and never widen it.
func (c *Executor) chooseGPUs(host environ.Env, variable string) (ids []string, limited bool, err error) {
	value, limited := host[variable]
	allowed := strings.FieldsFunc(value, func(r rune) bool { return r == ',' || r == ' ' })
	// The runtimes stop at an id that names nothing.
	if i := slices.IndexFunc(allowed, func(id string) bool { return id == "-1" || id == "none" || id == "NoDevFiles" }); i >= 0 {
		allowed = allowed[:i]
	}
	if len(c.cfg.GPUDevices) == 0 {
		return allowed, limited, nil
	}
	for _, n := range c.cfg.GPUDevices {
		switch {
		case !limited:
			ids = append(ids, strconv.Itoa(n))
		case n < len(allowed):
			ids = append(ids, allowed[n])
		default:
			return nil, true, usage.Errorf("scheduler.gpu_devices names GPU %d, and %s is %q: count from 0 among the GPUs that it lists", n, variable, value)
		}
	}
	return ids, true, nil
}
