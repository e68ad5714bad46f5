// Package node describes the machine that a worker runs on.
package node

import (
	"context"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/org/magpie-action/internal/environ"
	"github.com/org/magpie-action/internal/proc"
	"github.com/org/magpie-action/report"
)

// visibleVars pick GPUs. The first that is set is the nearest to the hardware.
var visibleVars = []string{"ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"}

// Describe returns this machine as a command with env would find it. It looks
// for GPUs only if asked, because that can take a second.
func Describe(ctx context.Context, env environ.Env, withGPUs bool) report.Node {
	n := report.Node{Platform: runtime.GOOS + "/" + runtime.GOARCH, CPU: cpuModel(), CPUs: runtime.NumCPU()}
	n.Host, _ = os.Hostname()
	for _, name := range append([]string{"OMP_NUM_THREADS"}, visibleVars...) {
		if value, ok := env[name]; ok {
			n.Env = environ.Env(n.Env).With(map[string]string{name: value})
		}
	}
	if !withGPUs {
		return n
	}
	visible, limited := VisibleGPUs(env)
	for i, g := range append(nvidiaGPUs(ctx, env), amdGPUs()...) {
		if !limited || slices.Contains(visible, strconv.Itoa(i)) || slices.Contains(visible, g.uuid) {
			n.GPUs = append(n.GPUs, g.name)
		}
	}
	return n
}

// VisibleGPUs returns the indexes or UUIDs that env limits a command to, and
// whether it does.
func VisibleGPUs(env environ.Env) (ids []string, limited bool) {
	for _, name := range visibleVars {
		if value, ok := env[name]; ok {
			return strings.FieldsFunc(value, func(r rune) bool { return r == ',' || r == ' ' }), true
		}
	}
	return nil, false
}

func cpuModel() string {
	info, _ := os.ReadFile("/proc/cpuinfo")
	for line := range strings.Lines(string(info)) {
		if key, value, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == "model name" {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

type gpu struct{ uuid, name string }

func nvidiaGPUs(ctx context.Context, env environ.Env) []gpu {
	smi := env.LookPath("nvidia-smi", "/")
	if smi == "" {
		return nil
	}
	r, err := proc.Run(ctx, &proc.Spec{
		Path: smi, Argv: []string{smi, "--query-gpu=uuid,name", "--format=csv,noheader"},
		Env: env.List(), Timeout: 30 * time.Second, Keep: 1 << 20,
	})
	if err != nil || !r.OK() {
		return nil
	}
	var gpus []gpu
	for line := range strings.Lines(string(r.Stdout)) {
		if uuid, name, ok := strings.Cut(line, ","); ok {
			gpus = append(gpus, gpu{uuid, strings.TrimSpace(name)})
		}
	}
	return gpus
}

func amdGPUs() []gpu {
	files, _ := filepath.Glob("/sys/bus/pci/drivers/amdgpu/*/product_name")
	var gpus []gpu
	for _, file := range files {
		if name, err := os.ReadFile(file); err == nil {
			gpus = append(gpus, gpu{name: strings.TrimSpace(string(name))})
		}
	}
	return gpus
}
