package job

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"

	"github.com/org/magpie-action/internal/transport"
	"github.com/org/magpie-action/internal/usage"
)

// binaryFile is the name of the worker's binary, in its package or its folder.
const binaryFile = "magpie"

// chooseBinary returns the program to send, or nil when the node has its own.
func (r *taskRun) chooseBinary() (*transport.Binary, error) {
	if r.cfg.InstallMagpie != nil && !*r.cfg.InstallMagpie {
		return nil, nil
	}
	if path := os.Getenv(transport.BinaryVar); path != "" {
		b, err := transport.ReadBinary(path)
		if err != nil {
			return nil, usage.Errorf("%s: %w: %s", transport.BinaryVar, err, transport.BuildAdvice("amd64"))
		}
		return b, nil
	}
	if path := r.cfg.MagpieInstallPath; path != "" {
		if isDir(path) {
			path = filepath.Join(path, binaryFile)
		}
		b, err := transport.ReadBinary(path)
		if err == nil {
			return b, nil
		}
		r.warnf("magpie_install_path is ignored, and this program is sent instead: %v", err)
	}
	if runtime.GOOS != "linux" {
		return nil, usage.Errorf("this magpie is built for %s, and Ray's workers need one for Linux: %s", runtime.GOOS, transport.BuildAdvice("amd64"))
	}
	return transport.ReadBinary("/proc/self/exe") // still this program when its file has been replaced
}

// releaseRemedy tells the user how to get a worker of the driver's release.
func (r *taskRun) releaseRemedy() string {
	if r.binary == nil {
		return installRemedy
	}
	return fmt.Sprintf("the worker was sent from %s, so check out the driver's release, %s",
		r.binary.Path, transport.BuildAdvice(transport.GoArch(r.binary.Machine)))
}

const installRemedy = "install the driver's release on the node, or leave install_magpie out"
