package cli

import (
	"cmp"
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/org/magpie-action/internal/config"
	"github.com/org/magpie-action/internal/gate"
)

// placeOptions holds the flags that say which config to use and where to run.
type placeOptions struct {
	request   gate.Request
	framework string
}

func (o *placeOptions) addFlags(cmd *cobra.Command) {
	f := cmd.Flags()
	f.StringVarP(&o.request.Config, "kernel-config", "k", "", "the kernel `file` (default: magpie.yaml)")
	f.StringVarP(&o.framework, "config", "c", "", "AMD Magpie's framework `file`, whose settings fill in what the kernel file leaves open")
	f.StringVarP(&o.request.Where.Environment, "environment", "e", "", "run kernels in this `place`: local, container or ray")
	f.StringVar(&o.request.Where.DockerImage, "docker-image", "", "the `image` of a container to run in")
	f.StringVar(&o.request.Where.RayAddress, "ray-address", "", "run on the Ray cluster at this `address`, such as http://head:8265")
}

func (o *placeOptions) complete() error {
	o.request.Dir = "."
	o.request.ShowRayAddress = true
	o.request.Where.Environment = strings.ToLower(o.request.Where.Environment)
	if o.framework == "" {
		return nil
	}
	data, err := config.ReadFile(o.framework)
	if err == nil {
		o.request.Framework, err = config.ParseFramework(o.framework, data)
	}
	return err
}

// workingConfig reads the named config, or else the working tree's, and gives
// the tree's root. The file is nil if there is none.
func workingConfig(ctx context.Context, name string) (file *config.File, root string, err error) {
	if root, err = projectRoot(ctx); err != nil {
		return nil, "", err
	}
	if name = cmp.Or(append([]string{name}, findConfigs(root)...)...); name == "" {
		return nil, root, nil
	}
	data, err := config.ReadFile(name)
	if err == nil {
		file, err = config.Parse(name, data)
	}
	return file, root, err
}
