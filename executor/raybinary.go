package executor

import (
	"crypto/sha256"
	"debug/elf"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/org/magpie-action/internal/usage"
)

const (
	workerBinaryVar = "MAGPIE_WORKER_BINARY"
	binaryFile      = "magpie" // in its package
)

// The exit statuses with which an entrypoint says why it cannot start the worker.
const (
	exitDamaged       = 75
	exitWrongPlatform = 76
	exitNotInstalled  = 77
)

// A workerBinary is the program that is sent to the node.
type workerBinary struct {
	path    string
	machine string // as uname -m prints it
	digest  []byte
}

// chooseBinary returns the program to send, or nil when the node has its own.
func (t *rayTask) chooseBinary() (*workerBinary, error) {
	if t.cfg.InstallMagpie != nil && !*t.cfg.InstallMagpie {
		return nil, nil
	}
	if path := os.Getenv(workerBinaryVar); path != "" {
		b, err := readBinary(path)
		if err != nil {
			return nil, usage.Errorf("%s: %w: %s", workerBinaryVar, err, buildAdvice("amd64"))
		}
		return b, nil
	}
	if path := t.cfg.MagpieInstallPath; path != "" {
		if info, err := os.Stat(path); err == nil && info.IsDir() {
			path = filepath.Join(path, binaryFile)
		}
		b, err := readBinary(path)
		if err == nil {
			return b, nil
		}
		t.warnf("magpie_install_path is ignored, and this program is sent instead: %v", err)
	}
	if runtime.GOOS != "linux" {
		return nil, usage.Errorf("this magpie is built for %s, and Ray's workers need one for Linux: %s", runtime.GOOS, buildAdvice("amd64"))
	}
	return readBinary("/proc/self/exe") // still this program when its file has been replaced
}

func buildAdvice(arch string) string {
	return fmt.Sprintf("build it by CGO_ENABLED=0 GOOS=linux GOARCH=%s go build ./cmd/magpie, and give its path in %s", arch, workerBinaryVar)
}

func readBinary(path string) (*workerBinary, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	exe, err := elf.NewFile(file)
	if err != nil {
		return nil, fmt.Errorf("%s is not a Linux program", path)
	}
	machine, ok := map[elf.Machine]string{elf.EM_X86_64: "x86_64", elf.EM_AARCH64: "aarch64", elf.EM_PPC64: "ppc64le"}[exe.Machine]
	if !ok {
		return nil, fmt.Errorf("%s is built for %v, which Ray does not run on", path, exe.Machine)
	}
	// Go's build id holds a hash of the program, which saves reading it on every run.
	var identity io.Reader = file
	if note := exe.Section(".note.go.buildid"); note != nil && note.Size >= 80 {
		identity = note.Open()
	}
	hash := sha256.New()
	if _, err := io.Copy(hash, identity); err != nil {
		return nil, err
	}
	return &workerBinary{path: path, machine: machine, digest: hash.Sum(nil)}, nil
}

func (b *workerBinary) open() (io.ReadCloser, error) { return os.Open(b.path) }

func (b *workerBinary) packageName(salt int) string {
	return fmt.Sprintf("magpie-worker-%x-%d", b.digest[:12], salt)
}

// entrypoint returns the shell line that starts the binary from its package.
// Older releases of Ray unpack it without its mode.
func (b *workerBinary) entrypoint(pkg, job string) string {
	return strings.Join([]string{
		fmt.Sprintf(`[ "$(uname -sm)" = "Linux %s" ] || { echo "%s$(uname -sm)"; exit %d; }`, b.machine, platformPrefix, exitWrongPlatform),
		fmt.Sprintf(`IFS=:; m=; for d in $PYTHONPATH; do case $d in */%s) m=$d/%s;; esac; done`, pkg, binaryFile),
		fmt.Sprintf(`[ -x "$m" ] || chmod +x "$m" || exit %d`, exitDamaged),
		startWorker(job),
	}, "; ")
}

// platformPrefix starts the line in which a node names its system.
const platformPrefix = "node platform: "

// installedEntrypoint returns the shell line that starts the node's own
// magpie: the one at path, in the folder path, or else on PATH.
func installedEntrypoint(path, job string) string {
	if path == "" {
		path = binaryFile
	}
	return strings.Join([]string{
		"m='" + strings.ReplaceAll(path, "'", `'\''`) + "'",
		`case $m in */*) [ ! -d "$m" ] || m=$m/` + binaryFile + `;; esac`,
		fmt.Sprintf(`m=$(command -v "$m") && [ -x "$m" ] || exit %d`, exitNotInstalled),
		startWorker(job),
	}, "; ")
}

// startWorker keeps the shell as the worker's parent. When a node fails, Ray
// kills its direct child outright, and the worker below lives to clean up.
func startWorker(job string) string { return `"$m" worker ray keep ` + job + ` $$; exit $?` }
