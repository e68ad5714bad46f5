package gate

import (
	"cmp"
	"slices"

	"github.com/org/magpie-action/executor"
	"github.com/org/magpie-action/internal/config"
	"github.com/org/magpie-action/internal/usage"
)

// Where says where the kernels run. Its fields win over the config's.
type Where struct {
	// Environment is "local", "container", "ray", or empty to go by the address,
	// the image and the config.
	Environment string
	// DockerImage is the image of the container executor.
	DockerImage string
	RayAddress  string
	// RayToken is sent to RayAddress alone, never to an address from the config.
	RayToken string
	// Unprivileged runs a local worker as a user who owns nothing else. It
	// needs root, and rules out containers, whose engine would lend root back.
	Unprivileged bool
	// RemoteOnly refuses to run kernels on this machine, even in a container.
	RemoteOnly bool
}

// The places where kernels can run.
const (
	onLocal     = "local"
	onRay       = "ray"
	inContainer = "container"
)

func (w Where) check() error {
	if !slices.Contains([]string{"", onLocal, onRay, inContainer}, w.Environment) {
		return usage.Errorf("the environment is %q: use local, container or ray", w.Environment)
	}
	return nil
}

// Options works out where to run: the request wins over the kernel file, and
// that over the framework file. Within each, naming a cluster selects Ray. An
// image selects a container only in the request.
func (w Where) Options(kernelFile, framework *config.File) (executor.Options, error) {
	if err := w.check(); err != nil {
		return executor.Options{}, err
	}
	framework = cmp.Or(framework, &config.File{})
	when := func(named bool, place string) string {
		if named {
			return place
		}
		return ""
	}
	environment := cmp.Or(
		w.Environment, when(w.RayAddress != "", onRay), when(w.DockerImage != "", inContainer),
		kernelFile.Environment, when(kernelFile.Ray != nil || len(kernelFile.Targets) > 0, onRay),
		framework.Environment, when(framework.Ray != nil, onRay),
	)
	switch {
	case environment != onRay && w.RemoteOnly:
		return executor.Options{}, usage.Errorf("this code must not run on this machine: give the address of a Ray cluster")
	case environment == inContainer:
		return executor.Options{Container: w.container(kernelFile.Container, framework.Container), Unprivileged: w.Unprivileged}, nil
	case environment != onRay:
		return executor.Options{Unprivileged: w.Unprivileged}, nil
	}

	cluster := *cmp.Or(kernelFile.Ray, framework.Ray, &config.Ray{})
	opts := executor.Options{Ray: &cluster, TrustedAddress: w.RayAddress != "" || kernelFile.Ray == nil || kernelFile.Ray.ClusterAddress == ""}
	cluster.ClusterAddress = cmp.Or(w.RayAddress, cluster.ClusterAddress, cmp.Or(framework.Ray, &cluster).ClusterAddress)
	if opts.TrustedAddress {
		opts.RayToken = w.RayToken
	}
	return opts, nil
}

func (w Where) container(kernelFile, framework config.Container) *config.Container {
	c := kernelFile
	c.Image = cmp.Or(w.DockerImage, c.Image, framework.Image)
	c.Network = c.Network || framework.Network
	if len(c.GPUDevices) == 0 {
		c.GPUDevices = framework.GPUDevices
	}
	return &c
}
