package transport

import (
	"crypto/sha256"
	"debug/elf"
	"fmt"
	"io"
	"os"
	"strings"
)

// BinaryVar holds the path of the magpie to run as the worker, for a driver
// whose own is built for another system.
const BinaryVar = "MAGPIE_WORKER_BINARY"

// BuildAdvice tells the user how to provide a worker for a GOARCH.
func BuildAdvice(arch string) string {
	return fmt.Sprintf("build it by CGO_ENABLED=0 GOOS=linux GOARCH=%s go build ./cmd/magpie, and give its path in %s", arch, BinaryVar)
}

// GoArch returns the GOARCH for what uname -m prints.
func GoArch(machine string) string {
	return strings.NewReplacer("x86_64", "amd64", "aarch64", "arm64").Replace(machine)
}

// A Binary is a Linux program on the driver's disk, to run as the worker.
type Binary struct {
	Path    string
	Machine string // as uname -m prints it
	Digest  []byte // a SHA-256 that differs between any two builds that differ
}

var machines = map[elf.Machine]string{elf.EM_X86_64: "x86_64", elf.EM_AARCH64: "aarch64", elf.EM_PPC64: "ppc64le"}

// ReadBinary describes the program at path.
func ReadBinary(path string) (*Binary, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	exe, err := elf.NewFile(file)
	if err != nil {
		return nil, fmt.Errorf("%s is not a Linux program", path)
	}
	machine, ok := machines[exe.Machine]
	if !ok {
		return nil, fmt.Errorf("%s is built for %v, which no worker runs on", path, exe.Machine)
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
	return &Binary{Path: path, Machine: machine, Digest: hash.Sum(nil)}, nil
}
