package workspace

import (
	"crypto/sha256"
	"encoding/hex"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
)

// Made holds the files that a build wrote, by their path from the side's folder,
// or their absolute path if they lie outside it. See [Dir.Abs].
type Made map[string]Product

// A Product is one such file.
type Product struct {
	Hash    string
	Program bool
	Cached  bool // it is in the folder that outlasts the run
	// Stamp shows whether the file is still as the build left it.
	Stamp stamp
}

// Earlier returns what the recipe made in earlier runs and is still in place. An
// incremental build does not write those files again, and a reused one writes none.
func (d *Dir) Earlier(recipe string) Made {
	left := Made{}
	for name, p := range d.history.Made[recipe] {
		if now, err := stampOf(d.Abs(name)); err == nil && now == p.Stamp {
			left[name] = p
		}
	}
	return left
}

// Watch starts to watch a build that runs in the folder dir. When the build is
// over, made gives the files that it wrote there or in the side's home, cache
// or Python environment, and those of files that it wrote.
func (d *Dir) Watch(dir string, files ...string) (made func() Made) {
	// The slash leads the walk through a working_dir that is a link.
	folders := append([]string{dir + string(os.PathSeparator), homeDir, filepath.Join(d.top(), cacheDir), d.Venv()}, files...)
	before := d.list(folders...)
	return func() Made {
		m := Made{}
		now := d.list(folders...)
		for _, name := range now.newFiles(before) {
			s := now[name].Stamp
			d.hashed.add(name)
			m[name] = Product{Hash: hashFile(d.Abs(name)), Program: s.Program, Cached: strings.HasPrefix(name, cacheDir), Stamp: s}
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

// A tally counts names. Goroutines may share it.
type tally struct {
	mu     sync.Mutex
	counts map[string]int
}

func (t *tally) add(name string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.counts = orNew(t.counts)
	t.counts[name]++
}
