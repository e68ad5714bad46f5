package place

import (
	"strings"
	"testing"

	"github.com/org/magpie-action/internal/config"
	"github.com/org/magpie-action/internal/usage"
)

func TestWhere(t *testing.T) {
	cluster := func(address string) *config.File { return &config.File{Ray: &config.Ray{ClusterAddress: address}} }
	none := &config.File{}
	for name, tt := range map[string]struct {
		where           Where
		file, framework *config.File
		want            string // local, or the address and then the token that goes to it
	}{
		"default":                {Where{}, none, nil, "local"},
		"flag":                   {Where{RayAddress: "flag", RayToken: "t"}, cluster("file"), cluster("framework"), "flag t"},
		"kernel file":            {Where{RayToken: "t"}, cluster("file"), cluster("framework"), "file "},
		"framework file":         {Where{RayToken: "t"}, none, cluster("framework"), "framework t"},
		"block with no address":  {Where{}, cluster(""), cluster("framework"), "framework "},
		"-e local":               {Where{Environment: "local", RayAddress: "flag"}, cluster("file"), nil, "local"},
		"scheduler":              {Where{}, &config.File{Environment: "local", Ray: &config.Ray{}}, nil, "local"},
		"block over framework's": {Where{}, cluster("file"), &config.File{Environment: "local"}, "file "},
	} {
		opts, err := tt.where.Options(tt.file, tt.framework)
		got := "local"
		if opts.Ray != nil {
			got = opts.Ray.ClusterAddress + " " + opts.RayToken
		}
		if err != nil || got != tt.want || opts.Ray != nil && opts.TrustedAddress == strings.HasPrefix(got, "file") {
			t.Errorf("%s: got %q, trusted %v, %v", name, got, opts.TrustedAddress, err)
		}
	}
	if _, err := (Where{RemoteOnly: true}).Options(none, nil); !usage.Is(err) {
		t.Errorf("a remote-only request with no cluster gave %v", err)
	}
}
