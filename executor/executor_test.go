package executor

import (
	"fmt"
	"strings"
	"testing"

	"github.com/org/magpie-action/internal/config"
	"github.com/org/magpie-action/internal/usage"
)

func TestNewChooses(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	cluster := &config.Ray{ClusterAddress: "http://127.0.0.1:1"}
	image := &config.Container{Image: "debian"}
	for _, test := range []struct {
		opts Options
		want string
	}{
		{Options{}, "*pipe.Local"},
		{Options{Container: image}, "*container.Executor"},
		{Options{Ray: cluster, Container: image, Unprivileged: true}, "*job.Executor"},
	} {
		if got, err := New(test.opts); err != nil || fmt.Sprintf("%T", got) != test.want {
			t.Errorf("got %T, %v; want %s", got, err, test.want)
		}
	}
	_, err := New(Options{Container: image, Unprivileged: true})
	if !usage.Is(err) || !strings.Contains(err.Error(), "may not start containers") {
		t.Errorf("a container for an unprivileged worker gave %v", err)
	}
}
