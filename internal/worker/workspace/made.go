package workspace

import (
	"crypto/sha256"
	"encoding/hex"
	"io"
	"os"
	"path/filepath"
	"strings"
)

// Made holds the files that a build wrote, by their path from the side's folder,
// or their absolute path if they lie outside it. See [Dir.Abs].
type Made map[string]Product

// A Product is one such file.
type Product struct {
	Hash    string
	Program bool
	Cached  bool // it is in the folder that outlasts the run
}

// Digest returns a hash of all the files, or "" if there are none.
func (m Made) Digest() string {
	if len(m) == 0 {
		return ""
	}
	return Digest(m)
}

// Watch starts to watch a build that runs in the folder dir. When the build is
// over, made gives the files that it wrote there or in the side's home, cache
// or Python environment, and those of files that it wrote.
func (d *Dir) Watch(dir string, files ...string) (made func() Made) {
	// The slash leads the walk through a working_dir that is a link.
	folders := append([]string{dir + string(os.PathSeparator), homeDir, filepath.Join(d.top(), cacheDir), d.Venv()}, files...)
	before := d.list(folders...)
	return func() Made {
		m, now := Made{}, d.list(folders...)
		for _, name := range now.newFiles(before) {
			m[name] = Product{hashFile(d.Abs(name)), now[name].Stamp.Program, strings.HasPrefix(name, cacheDir)}
		}
		return m
	}
}

// Abs returns the path of a file that [Made] names.
func (d *Dir) Abs(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(d.Path, name)
}

// hashFile returns "" for what is not a readable, regular file.
func hashFile(path string) string {
	if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	f, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer f.Close()
	h := sha256.New()
	if _, err := io.Copy(h, f); err != nil {
		return ""
	}
	return hex.EncodeToString(h.Sum(nil))
}
