package job

import (
	"os"
	"testing"
)

func TestThreadsAreTheUsersOrTheNodes(t *testing.T) {
	for _, c := range []struct {
		spec        spec
		found, want string
	}{
		{spec{CPUs: 1}, "1", ""},
		{spec{CPUs: 0.001}, "1", ""},
		{spec{CPUs: 4}, "4", ""}, // reserved for another kernel's cpus
		{spec{CPUs: 1}, "16", "16"},
		{spec{CPUs: 1, CPUsAsked: true}, "1", "1"},
		{spec{CPUs: 4, CPUsAsked: true}, "1", "4"},
		{spec{CPUs: 1, Env: map[string]string{"OMP_NUM_THREADS": "1"}}, "1", "1"},
	} {
		t.Setenv("OMP_NUM_THREADS", c.found)
		c.spec.applyEnv()
		if got := os.Getenv("OMP_NUM_THREADS"); got != c.want {
			t.Errorf("with %g CPUs (asked: %v), %q became %q, want %q", c.spec.CPUs, c.spec.CPUsAsked, c.found, got, c.want)
		}
	}
}
