package job

import (
	"cmp"
	"fmt"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/org/magpie-action/internal/usage"
)

// The exit statuses with which an entrypoint says why it cannot start the worker.
const (
	exitDamaged       = 75
	exitWrongPlatform = 76
	exitNotInstalled  = 77
)

// platformPrefix starts the line in which a node names its system.
const platformPrefix = "node platform: "

// packagedEntrypoint returns the shell line that starts the binary in the package
// pkg, which is built for machine. Older releases of Ray unpack it without its mode.
func packagedEntrypoint(pkg, machine, job string) string {
	return strings.Join([]string{
		fmt.Sprintf(`[ "$(uname -sm)" = "Linux %s" ] || { echo "%s$(uname -sm)"; exit %d; }`, machine, platformPrefix, exitWrongPlatform),
		fmt.Sprintf(`IFS=:; m=; for d in $PYTHONPATH; do case $d in */%s) m=$d/%s;; esac; done`, pkg, binaryFile),
		fmt.Sprintf(`[ -x "$m" ] || chmod +x "$m" || exit %d`, exitDamaged),
		startWorker(job),
	}, "; ")
}

// installedEntrypoint returns the shell line that starts the node's own
// magpie: the one at path, in the folder path, or else on PATH.
func installedEntrypoint(path, job string) (string, error) {
	quoted, err := syntax.Quote(cmp.Or(path, binaryFile), syntax.LangPOSIX)
	if err != nil {
		return "", usage.Errorf("magpie_install_path is %q: use a path of printable characters", path)
	}
	return strings.Join([]string{
		"m=" + quoted,
		`case $m in */*) [ ! -d "$m" ] || m=$m/` + binaryFile + `;; esac`,
		fmt.Sprintf(`m=$(command -v "$m") && [ -x "$m" ] || exit %d`, exitNotInstalled),
		startWorker(job),
	}, "; "), nil
}

// startWorker ends an entrypoint. It keeps the shell as the supervisor's parent:
// when a node fails Ray kills its own child outright, and the supervisor below
// lives to clean up. Every release must take these arguments, so that a worker of
// another release gets far enough to say which it is.
func startWorker(job string) string { return `"$m" worker ray keep ` + job + ` $$; exit $?` }
