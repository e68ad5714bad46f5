package gate

import (
	"strings"
	"testing"

	"github.com/org/magpie-action/internal/config"
	"github.com/org/magpie-action/internal/usage"
	"github.com/org/magpie-action/internal/worker"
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

func TestUnreadSubmoduleSelectsWhatReachesIntoIt(t *testing.T) {
	for pattern, want := range map[string]bool{
		"vendor/ck/include/**": true, "vendor/**": true, "**/*.hpp": true, "vendor/ck": true, "{vendor,x}/ck/a.h": true,
		"src/**": false, "vendor/cutlass/**": false, "vendor/c": false,
	} {
		if got := reaches([]string{pattern}, "vendor/ck/"); got != want {
			t.Errorf("%s: got %v", pattern, got)
		}
	}
}

func TestKernelsThatShareABuildStayTogether(t *testing.T) {
	var kernels []worker.Kernel
	for _, spec := range []string{"a x", "b y", "c", "d x y", "e z"} {
		words := strings.Fields(spec)
		entry := config.Kernel{ID: words[0], Builds: words[1:]}
		kernels = append(kernels, worker.Kernel{Base: entry, Head: &entry})
	}
	var got []string
	for _, group := range groupByBuild(kernels) {
		got = append(got, strings.Join(kernelIDs(&worker.Task{Kernels: group}), ""))
	}
	if strings.Join(got, " ") != "c abd e" {
		t.Errorf("got %q", got)
	}
}

func TestQuote(t *testing.T) {
	for arg, want := range map[string]string{"--seed": "--seed", "a*b": "'a*b'", "": "''", "it's": `'it'\''s'`, "a b": "'a b'"} {
		if got := quote(arg); got != want {
			t.Errorf("quote(%q) = %s", arg, got)
		}
	}
}
