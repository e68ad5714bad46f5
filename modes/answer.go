package modes

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/org/magpie-action/internal/config"
	"github.com/org/magpie-action/internal/read/tensor"
	"github.com/org/magpie-action/internal/worker/program"
)

// This file takes the outputs of a run off the disk.

// maxOutputFiles bounds the files of one run, all of which are held open.
const maxOutputFiles = 500

// An output is an entry of a kernel's outputs, on one side.
type output struct {
	config.Output
	// id pairs it with the other side's: its place in the list, or runnerOutput.
	id      int
	pattern string // Path as an absolute glob
}

// runnerOutput is the id of the file that the Python runner writes.
const runnerOutput = -1

func (o *output) String() string {
	if o.id == runnerOutput {
		return "the results of the call"
	}
	return o.Path
}

// An answer is the files that one run wrote. They are open and have no name, so
// no later run can read them, change them or pass them off as its own.
type answer []*answerFile

type answerFile struct {
	*output
	name string // from working_dir; empty for the runner's
	// match is the name if a wildcard found it. Variants may name other files differently.
	match   string
	file    *os.File
	tensors []*tensor.Tensor
	invalid error // why it has no tensors
}

func (a answer) close() {
	for _, f := range a {
		_ = f.file.Close() // it was only read
	}
}

// find returns the file that pairs with another answer's, or nil.
func (a answer) find(like *answerFile) *answerFile {
	if i := slices.IndexFunc(a, func(f *answerFile) bool { return f.id == like.id && f.match == like.match }); i >= 0 {
		return a[i]
	}
	return nil
}

// matches returns the files that are there now, each with its first output.
func (c *candidate) matches() (map[string]*output, error) {
	found := map[string]*output{}
	for _, o := range slices.Backward(c.outputs) {
		files, err := c.side.dir.Glob(o.pattern)
		if err != nil {
			return nil, err
		}
		for _, path := range files {
			found[path] = o
		}
	}
	return found, nil
}

// clear removes the files that could be taken for the next run's. The user's
// own folder keeps its files, which are returned.
func (c *candidate) clear() (kept map[string]fs.FileInfo, err error) {
	if c.program.Before != nil {
		// What it puts in place is not the run's work.
		if err := c.program.Before(); err != nil {
			return nil, err
		}
	}
	found, err := c.matches()
	kept = map[string]fs.FileInfo{}
	for path := range found {
		if info, failure := os.Stat(path); failure == nil && c.inPlace {
			kept[path] = info
		} else if failure := os.Remove(path); !errors.Is(failure, fs.ErrNotExist) {
			err = errors.Join(err, failure)
		}
	}
	return kept, err
}

// collect takes the files that a run has written since clear returned kept.
func (c *candidate) collect(kept map[string]fs.FileInfo) (a answer, err error) {
	found, err := c.matches()
	if err != nil {
		return nil, err
	}
	if len(found) > maxOutputFiles {
		return nil, &program.Fault{Reason: fmt.Sprintf("outputs matches more files than the limit of %d: put several tensors in one .safetensors file", maxOutputFiles)}
	}
	for _, path := range slices.Sorted(maps.Keys(found)) {
		f := &answerFile{output: found[path]}
		if f.file, err = c.seize(path, kept[path]); err != nil {
			a.close()
			return nil, err
		}
		if f.file == nil {
			continue
		}
		if f.id != runnerOutput {
			f.name, _ = filepath.Rel(c.program.Dir, path)
		}
		if path != f.pattern {
			f.match = strings.TrimPrefix(path, commonFolder(path, f.pattern))
		}
		info, err := f.file.Stat()
		if f.invalid = err; err == nil {
			f.tensors, f.invalid = tensor.Read(f.file, info.Size(), path, f.DType)
		}
		a = append(a, f)
	}
	return a, nil
}

func commonFolder(a, b string) string {
	n := 0
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return a[:strings.LastIndexByte(a[:n], os.PathSeparator)+1]
}

// seize opens a file and takes its name away, or copies one that was the user's.
// It returns nil for one that the run did not write.
func (c *candidate) seize(path string, was fs.FileInfo) (*os.File, error) {
	file, err := os.Open(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil // a link to a file that is already taken
	case errors.Is(err, fs.ErrPermission):
		return nil, &program.Fault{Reason: "an output cannot be read: " + err.Error()}
	case err != nil:
		return nil, err
	case was == nil:
		if err := os.Remove(path); err != nil {
			return nil, errors.Join(err, file.Close())
		}
		return file, nil
	}
	defer file.Close()
	now, err := file.Stat()
	if err != nil || os.SameFile(was, now) && was.ModTime().Equal(now.ModTime()) {
		return nil, err
	}
	copied, err := os.CreateTemp(c.side.env["TMPDIR"], "answer")
	if err != nil {
		return nil, err
	}
	_, err = io.Copy(copied, file)
	// An earlier time lets the next write show, however coarse the clock.
	err = errors.Join(err, os.Remove(copied.Name()), os.Chtimes(path, time.Time{}, now.ModTime().Add(-2*time.Second)))
	if err != nil {
		return nil, errors.Join(err, copied.Close())
	}
	return copied, nil
}
