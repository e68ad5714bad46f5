package container

import (
	"cmp"
	"encoding/csv"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/org/magpie-action/internal/environ"
	"github.com/org/magpie-action/internal/usage"
	"github.com/org/magpie-action/internal/worker"
	"github.com/org/magpie-action/internal/worker/workspace"
)

// A mount shows a path of the host in the container.
type mount struct {
	host     string
	readOnly bool
}

// addMounts gives the container this program, a cache, the host's locks and the
// task's folders.
func (c *Executor) addMounts(l *launch, e *engine, binary string, task *worker.Task, host environ.Env) error {
	hostCache, hostLocks, err := workspace.Folders(func(name string) string { return host[name] })
	if err != nil {
		return err
	}
	// Containers keep their builds apart from the host's, so that they cannot
	// plant one that the host would run.
	const cache = "/.magpie/cache"
	const locks = "/.magpie/locks"
	// writable maps a folder in the container to the host's.
	writable := map[string]string{
		cache: filepath.Join(hostCache, "container"),
		locks: hostLocks,
	}
	l.env[workspace.CacheDirVar] = cache
	l.env[workspace.LockDirVar] = locks
	if size := host[workspace.CacheSizeVar]; size != "" {
		l.env[workspace.CacheSizeVar] = size
	}
	if uid, _ := e.user(); uid != 0 {
		// The image has no such user, and PyTorch fails without a name for it.
		const home = "/.magpie/home"
		writable[home] = filepath.Join(hostCache, "container-home")
		l.env["HOME"] = home
		l.env["USER"] = "magpie"
		l.env["LOGNAME"] = "magpie"
	}
	if c.cfg.ModelHome != "" {
		writable[c.cfg.ModelHome] = filepath.Join(hostCache, "container-models")
	}
	if task.Results != "" {
		writable[task.Results] = task.Results
	}

	mounts := map[string]mount{workerPath: {host: binary, readOnly: true}}
	for inside, path := range writable {
		// An engine would make a missing folder as root.
		if err := os.MkdirAll(path, 0o700); err != nil {
			return fmt.Errorf("making a folder for the container: %w", err)
		}
		mounts[inside] = mount{host: path}
	}
	if task.InPlace {
		mounts[task.Checkout] = mount{host: task.Checkout}
	}
	for _, spec := range c.cfg.Mounts {
		path, inside, _ := strings.Cut(spec, ":")
		inside, readOnly := strings.CutSuffix(inside, ":ro")
		mounts[cmp.Or(inside, path)] = mount{path, readOnly}
	}
	for _, inside := range slices.Sorted(maps.Keys(mounts)) {
		flag, err := mounts[inside].flag(inside)
		if err != nil {
			return err
		}
		l.add(flag)
	}
	return nil
}

// flag returns the flag of run that puts the mount at the path inside.
func (m mount) flag(inside string) (string, error) {
	path, err := filepath.Abs(m.host)
	if err == nil {
		path, err = filepath.EvalSymlinks(path)
	}
	switch {
	case err != nil:
		return "", usage.Errorf("%s cannot be mounted in the container: %w", m.host, err)
	case !filepath.IsAbs(inside) || filepath.Clean(inside) == "/":
		return "", usage.Errorf("%s cannot be mounted at %q in the container: use a full path below /", m.host, inside)
	}
	fields := []string{"type=bind", "source=" + path, "target=" + inside}
	if m.readOnly {
		fields = append(fields, "readonly")
	}
	// Both engines read the value as CSV, which lets a path hold a comma.
	var value strings.Builder
	err = csv.NewWriter(&value).WriteAll([][]string{fields})
	return "--mount=" + strings.TrimSuffix(value.String(), "\n"), err
}
