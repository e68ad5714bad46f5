package workspace

import (
	"bytes"
	"encoding/gob"
	"os"
	"path/filepath"
	"time"

	"github.com/google/renameio/v2"
)

// The files that the store keeps in each folder, beside the side's own.
const (
	lockFile    = "lock"
	recordFile  = "record"
	listingFile = "listing"
	historyFile = "history"
)

// A record says what a folder holds. One that is missing or damaged reads as
// zero, which matches nothing.
type record struct {
	Project string
	Shared  bool
	// Tree is a digest of the source files. It is empty from the start of any
	// change to the folder until it is sealed, so a killed build is not reused.
	Tree      string
	Toolchain string
	// Repeats is what [Dir.NoteRepeat] has counted.
	Repeats map[string]int
	Size    int64
	Used    time.Time
}

func (r record) sameBuild(o record) bool {
	return r.Project == o.Project && r.Shared == o.Shared && r.Tree == o.Tree && r.Toolchain == o.Toolchain
}

func readRecord(dir string) record {
	return load[record](filepath.Join(dir, recordFile))
}

func load[T any](path string) T {
	var v, zero T
	f, err := os.Open(path)
	if err != nil {
		return zero
	}
	defer f.Close()
	if gob.NewDecoder(f).Decode(&v) != nil {
		return zero
	}
	return v
}

// save replaces the file in one step.
func save(path string, v any) error {
	var b bytes.Buffer
	if err := gob.NewEncoder(&b).Encode(v); err != nil {
		return err
	}
	return renameio.WriteFile(path, b.Bytes(), 0o666, renameio.WithTempDir(filepath.Dir(path)))
}
