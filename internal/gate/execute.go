package gate

import (
	"cmp"
	"context"
	"slices"

	"github.com/org/magpie-action/executor"
	"github.com/org/magpie-action/internal/config"
	"github.com/org/magpie-action/internal/usage"
	"github.com/org/magpie-action/modes"
	"github.com/org/magpie-action/report"
)

// The places where kernels can run.
const (
	local     = "local"
	ray       = "ray"
	container = "container"
)

func (w Where) check() error {
	if !slices.Contains([]string{"", local, ray, container}, w.Environment) {
		return usage.Errorf("the environment is %q: use local or ray", w.Environment)
	}
	return nil
}

// options works out where to run: the request wins over the kernel file, and
// that over the framework file. Within each, naming a cluster selects Ray.
func (w Where) options(kernelFile, framework *config.File) (executor.Options, error) {
	framework = cmp.Or(framework, &config.File{})
	rayIf := func(named bool) string {
		if named {
			return ray
		}
		return ""
	}
	environment := cmp.Or(
		w.Environment, rayIf(w.RayAddress != ""),
		kernelFile.Environment, rayIf(kernelFile.Ray != nil || len(kernelFile.Targets) > 0),
		framework.Environment, rayIf(framework.Ray != nil),
	)
	switch {
	case environment == container:
		return executor.Options{}, usage.Errorf("this version cannot run kernels in a container: use -e local or -e ray")
	case environment != ray && w.RemoteOnly:
		return executor.Options{}, usage.Errorf("this code must not run on this machine: give the address of a Ray cluster")
	case environment != ray:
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

// execute runs the task and adds what it found to the report.
func (c *change) execute(ctx context.Context, task *modes.Task) error {
	opts, err := c.Where.options(c.policy, c.Framework)
	if err != nil {
		return err
	}
	exec, err := executor.New(opts)
	if err != nil {
		return err
	}
	found, err := exec.Execute(ctx, task, c.repo, c.Progress)
	if err != nil {
		return err
	}
	c.rep.Cases, c.rep.Calibrations, c.rep.Nodes = found.Cases, found.Calibrations, found.Nodes
	c.rep.Warnings = append(c.rep.Warnings, found.Warnings...)
	for i, k := range found.Kernels {
		if j := slices.IndexFunc(c.rep.Kernels, func(s report.Kernel) bool { return s.ID == k.ID }); j >= 0 {
			found.Kernels[i].ChangedFiles, found.Kernels[i].ChangedKeys = c.rep.Kernels[j].ChangedFiles, c.rep.Kernels[j].ChangedKeys
		}
	}
	c.rep.Kernels = found.Kernels
	return nil
}
