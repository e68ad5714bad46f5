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
	// Environment is "local", "ray", or empty to go by the address and the config.
	Environment string
	// DockerImage is the image of the container executor.
	DockerImage string
	RayAddress  string
	// RayToken is sent to RayAddress alone, never to an address from the config.
	RayToken string
	// Unprivileged runs a local worker as a user who owns nothing else. It
	// needs root.
	Unprivileged bool
	// RemoteOnly refuses to run kernels on this machine.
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
		return usage.Errorf("the environment is %q: use local or ray", w.Environment)
	}
	return nil
}

// Options works out where to run: the request wins over the kernel file, and
// that over the framework file. Within each, naming a cluster selects Ray.
func (w Where) Options(kernelFile, framework *config.File) (executor.Options, error) {
	if err := w.check(); err != nil {
		return executor.Options{}, err
	}
	framework = cmp.Or(framework, &config.File{})
	rayIf := func(named bool) string {
		if named {
			return onRay
		}
		return ""
	}
	environment := cmp.Or(
		w.Environment, rayIf(w.RayAddress != ""),
		kernelFile.Environment, rayIf(kernelFile.Ray != nil || len(kernelFile.Targets) > 0),
		framework.Environment, rayIf(framework.Ray != nil),
	)
	switch {
	case environment == inContainer:
		return executor.Options{}, usage.Errorf("this version cannot run kernels in a container: use -e local or -e ray")
	case environment != onRay && w.RemoteOnly:
		return executor.Options{}, usage.Errorf("this code must not run on this machine: give the address of a Ray cluster")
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
