package action

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/org/magpie-action/internal/usage"
)

const (
	anyoneEnters fs.FileMode = 0o001
	anyoneAtAll  fs.FileMode = 0o007
)

// private lists what kernels must not touch: the checkout and its token, the
// event, and the files through which a step commands the runner.
func private() (paths []string) {
	for _, name := range []string{"GITHUB_WORKSPACE", "GITHUB_EVENT_PATH", "GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY", "GITHUB_ENV", "GITHUB_PATH", "GITHUB_STATE"} {
		paths = append(paths, os.Getenv(name))
	}
	temp := os.Getenv("RUNNER_TEMP")
	if !within(os.TempDir(), temp) {
		return append(paths, temp)
	}
	// Under act it is /tmp, where kernels run, so only checkout's files can be closed.
	tokens, _ := filepath.Glob(filepath.Join(temp, "git-credentials*"))
	return append(paths, tokens...)
}

// shield closes the runner's files to other users until reopen is called, which
// it must be even after an error.
//
// On GitHub's runner it finds nothing to do, since they all lie under /github,
// which the image keeps closed. Other runners mount them elsewhere.
func shield() (reopen func(), err error) {
	modes := map[string]fs.FileMode{}
	reopen = func() {
		for path, mode := range modes {
			_ = os.Chmod(path, mode) // the owner's access was never touched
		}
	}
	for _, name := range private() {
		path, mode := exposed(name)
		if path == "" {
			continue
		}
		if within(os.TempDir(), path) {
			return reopen, usage.Errorf("kernels run in %s, so %s cannot be closed to them: set TMPDIR to a folder outside it", os.TempDir(), name)
		}
		if err := os.Chmod(path, mode&^anyoneAtAll); err != nil {
			return reopen, fmt.Errorf("closing the runner's files to the kernels: %w", err)
		}
		modes[path] = mode
	}
	return reopen, nil
}

// exposed returns the real path and mode of a file that any user can reach, or
// else "".
func exposed(path string) (string, fs.FileMode) {
	path, err := filepath.EvalSymlinks(path)
	if err != nil || !filepath.IsAbs(path) {
		return "", 0
	}
	info, err := os.Stat(path)
	// Not a device: a variable may well name /dev/null.
	if err != nil || info.Mode()&anyoneAtAll == 0 || !info.IsDir() && !info.Mode().IsRegular() {
		return "", 0
	}
	for dir := filepath.Dir(path); dir != "/"; dir = filepath.Dir(dir) {
		if parent, err := os.Stat(dir); err == nil && parent.Mode()&anyoneEnters == 0 {
			return "", 0
		}
	}
	return path, info.Mode()
}

func within(path, dir string) bool {
	return strings.HasPrefix(filepath.Clean(path)+"/", strings.TrimSuffix(dir, "/")+"/")
}
