package container

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"runtime"

	"github.com/org/magpie-action/internal/config"
	"github.com/org/magpie-action/internal/environ"
	"github.com/org/magpie-action/internal/transport"
	"github.com/org/magpie-action/internal/usage"
	"github.com/org/magpie-action/internal/worker/machine/gpu"
)

// chooseImage returns the image that the config names, or else the one for the
// architecture of the first GPU that the container will get.
func (c *Executor) chooseImage(ctx context.Context, host environ.Env) (string, error) {
	name := c.cfg.Image
	if name == "" {
		arch := c.firstGPUArch(ctx, host)
		if name = cmp.Or(c.cfg.Images[arch], c.cfg.Images[""]); name == "" {
			return "", usage.Errorf("no image is known for this machine's GPU (%s): give --docker-image, or set docker_image", cmp.Or(arch, "none was found"))
		}
	}
	if !config.IsImage(name) {
		return "", usage.Errorf("%q is not the name of an image: give one such as rocm/pytorch:latest", name)
	}
	return name, nil
}

// firstGPUArch returns "" when the container will get no GPU.
func (c *Executor) firstGPUArch(ctx context.Context, host environ.Env) string {
	devices, _ := gpu.List(ctx, host.Clean(nil)) // a machine without a tool has no GPU to go by
	devices = gpu.Visible(devices, host)
	first := 0
	if len(c.cfg.GPUDevices) > 0 {
		first = c.cfg.GPUDevices[0]
	}
	if first >= len(devices) {
		return ""
	}
	return devices[first].Arch
}

// binaryFor returns the path of a magpie that the image can run.
func binaryFor(img image) (string, error) {
	path := os.Getenv(transport.BinaryVar)
	if path == "" {
		if runtime.GOOS != "linux" || runtime.GOARCH != img.Architecture {
			return "", usage.Errorf("this magpie is built for %s/%s, and the image needs one for linux/%s: %s",
				runtime.GOOS, runtime.GOARCH, img.Architecture, transport.BuildAdvice(img.Architecture))
		}
		return os.Executable()
	}
	b, err := transport.ReadBinary(path)
	if err == nil && img.Architecture != transport.GoArch(b.Machine) {
		err = fmt.Errorf("%s is built for %s, and the image for %s", path, b.Machine, img.Architecture)
	}
	if err != nil {
		return "", usage.Errorf("%s: %w: %s", transport.BinaryVar, err, transport.BuildAdvice(img.Architecture))
	}
	return path, nil
}
