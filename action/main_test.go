package action

import (
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/org/magpie-action/internal/testkit"
	"github.com/org/magpie-action/internal/testkit/raytest"
)

// shared holds what the tests start once, and TestMain clears away.
var shared struct {
	dir string

	binaryOnce sync.Once
	binaryErr  error

	rayOnce sync.Once
	ray     *raytest.Cluster
	rayErr  error
}

func TestMain(m *testing.M) {
	raytest.Isolate()
	var err error
	if shared.dir, err = publicDir(""); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	defer os.RemoveAll(shared.dir)
	m.Run()
	if shared.ray != nil {
		shared.ray.Stop()
	}
}

// publicDir makes a folder that other users can enter, unlike t.TempDir.
func publicDir(parent string) (string, error) {
	dir, err := os.MkdirTemp(parent, "action")
	if err != nil {
		return "", err
	}
	return dir, os.Chmod(dir, 0o755)
}

// magpie returns a copy of the binary that the user nobody can run.
func magpie(t *testing.T) string {
	built, path := testkit.Magpie(t), filepath.Join(shared.dir, "magpie")
	shared.binaryOnce.Do(func() {
		var data []byte
		if data, shared.binaryErr = os.ReadFile(built); shared.binaryErr == nil {
			shared.binaryErr = os.WriteFile(path, data, 0o755)
		}
	})
	must(t, shared.binaryErr)
	return path
}

// canIsolate is false without root, and in a user namespace that has no nobody.
var canIsolate = sync.OnceValue(func() bool {
	probe := filepath.Join(shared.dir, "probe")
	return os.WriteFile(probe, nil, 0o600) == nil && os.Chown(probe, 65534, 65534) == nil
})

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
