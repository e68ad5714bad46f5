package workspace

import (
	"crypto/sha256"
	"debug/elf"
	"encoding/hex"
	"io"
	"path/filepath"

	"github.com/org/magpie-action/internal/worker/named"
)

// This file keeps count of builds that made the same code when they were repeated.

// Method returns a digest of how the folder's builds go about their work: all that
// they read but for the compiled sources.
func (d *Dir) Method() string {
	scripts := map[string]string{}
	for name, v := range d.history.Sources {
		if !named.IsSource(name) && (d.BuildsOpened(name) || d.history.Blind) {
			scripts[name] = v.Blob
		}
	}
	return Digest(d.want.Project, d.want.Toolchain, scripts)
}

// varied stands in a count of repeats once a build has made other code.
const varied = -1

// NoteRepeat records that the builds which key stands for were done again, and
// whether they made the same code.
func (d *Dir) NoteRepeat(key string, same bool) error {
	d.record.Repeats = orNew(d.record.Repeats)
	if !same {
		d.record.Repeats[key] = varied
	} else if d.record.Repeats[key] != varied {
		d.record.Repeats[key]++
	}
	return d.saveRecord()
}

// Repeats returns how often those builds have made the same code again, in any
// folder of the store. It is zero if they have ever failed to.
func (s *Store) Repeats(key string) (total int) {
	for _, name := range s.names() {
		n := readRecord(filepath.Join(s.dir, name)).Repeats[key]
		if n == varied {
			return 0
		}
		total += n
	}
	return total
}

// CodeHash returns a hash of a file. Of a program or a library it covers only what
// is loaded, since compilers leave times and temporary names in the rest.
func CodeHash(path string) string {
	if !IsCompiled(path) {
		return hashFile(path)
	}
	f, err := elf.Open(path)
	if err != nil {
		return hashFile(path)
	}
	defer f.Close()
	if len(f.Progs) == 0 || len(f.Sections) == 0 {
		return hashFile(path)
	}
	h := sha256.New()
	for _, s := range f.Sections {
		if s.Flags&elf.SHF_ALLOC != 0 && s.Name != ".note.gnu.build-id" && s.Type != elf.SHT_NOBITS {
			_, _ = io.Copy(h, s.Open())
		}
	}
	return hex.EncodeToString(h.Sum(nil))
}
