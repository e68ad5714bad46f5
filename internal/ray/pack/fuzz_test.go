package pack

import (
	"archive/zip"
	"bytes"
	"encoding/gob"
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/org/magpie-action/internal/tree"
)

// listing makes a tree from lines of text. Each is a path, and its first byte
// gives the file's size: from nothing to twice that of a chunk.
func listing(text string) (files []tree.File) {
	const most = 40
	paths := slices.Compact(slices.Sorted(strings.SplitSeq(text, "\n")))
	for _, path := range paths[:min(len(paths), most)] {
		if path != "" {
			files = append(files, file(path, path[len(path)-1:], int64(path[0])*int64(path[0])))
		}
	}
	return files
}

// Any two trees come back as they were sent, and no path of theirs becomes a name
// in a zip file, where it could lead out of the folder that Ray unpacks it in.
func FuzzRoundTrip(f *testing.F) {
	f.Add("a\nb/c\nd", "a\nb/e\nd")
	f.Add("", "\x00empty\n\xfflarge\n\xfftwin of large")
	f.Add("../../up\n/etc/passwd\nindex\ndata", "..\\up\ndata/../../up")
	f.Fuzz(func(t *testing.T, base, head string) {
		src := &source{trees: map[string][]tree.File{"base": listing(base), "head": listing(head)}}
		s := newStore()
		m, _ := s.push(t, src, 0)
		for name, data := range s.packs {
			archive, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
			if err != nil || name != filepath.Base(name) {
				t.Fatalf("package %q: %v", name, err)
			}
			for _, entry := range archive.File {
				if entry.Name != indexFile && entry.Name != dataFile {
					t.Errorf("a package holds %q", entry.Name)
				}
			}
		}
		wantTrees(t, m, s.unpack(t, m), src)
	})
}

// A sample is one package of a small tree, as a node has unpacked it.
type sample struct {
	files       []tree.File
	manifest    Manifest
	index, data []byte
}

func newSample(f *testing.F) sample {
	s := sample{files: []tree.File{file("a", "1", 3), file("b/c", "2", 5)}}
	chunks := cut(s.files, 0)
	name := packName(chunks)
	s.manifest = Manifest{Packs: []string{name}, Trees: map[string]Layout{"base": {Chunks: joinIDs(chunks), Digest: digest(s.files)}}}
	var indexErr, dataErr error
	s.index, indexErr = os.ReadFile(filepath.Join("testdata", name, indexFile))
	s.data, dataErr = os.ReadFile(filepath.Join("testdata", name, dataFile))
	if err := errors.Join(indexErr, dataErr); err != nil {
		f.Fatal(err)
	}
	return s
}

// wantRefusedOrWhole opens the sample with other contents in its two files. Unless
// that is refused, the tree must have the files that were sent, each at its size.
func (s sample) wantRefusedOrWhole(t *testing.T, index, data []byte) {
	dir := t.TempDir()
	if err := errors.Join(os.WriteFile(filepath.Join(dir, indexFile), index, 0o644), os.WriteFile(filepath.Join(dir, dataFile), data, 0o644)); err != nil {
		t.Fatal(err)
	}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	trees, err := Open(s.manifest, func(string) string { return dir })
	runtime.ReadMemStats(&after)
	// Package gob believes a length up to 10 MiB, at each of a few levels.
	if used, limit := after.TotalAlloc-before.TotalAlloc, uint64(64<<20+1000*len(index)); used > limit {
		t.Errorf("opening allocated %d bytes, over %d", used, limit)
	}
	if err != nil {
		return
	}
	defer trees.Close()
	files, err := trees.Files(t.Context(), "base")
	if err != nil || !slices.Equal(files, s.files) {
		t.Fatalf("the tree is %v, %v", files, err)
	}
	err = trees.Read(t.Context(), files, func(f tree.File, content io.Reader) error {
		n, err := io.Copy(io.Discard, content)
		if n != f.Size {
			t.Errorf("%s has %d bytes, want %d", f.Path, n, f.Size)
		}
		return err
	})
	if err != nil {
		t.Error(err)
	}
}

func FuzzOpen(f *testing.F) {
	s := newSample(f)
	f.Add(s.index, s.data)
	f.Add(s.index[:len(s.index)/2], s.data)
	f.Add(s.index, s.data[1:])
	f.Add([]byte("\xfc\x3f\xff\xff\xff"), s.data) // a message of 1 GiB
	f.Fuzz(s.wantRefusedOrWhole)
}

// An index that is wrong about a chunk, and has the checksum to match, is out of
// FuzzOpen's reach.
func FuzzOpenChunk(f *testing.F) {
	s := newSample(f)
	for _, size := range []int64{8, 5, 4, 0, -1, 9, 1 << 62} {
		f.Add(int64(0), int64(0), size, s.data)
	}
	f.Add(int64(0), int64(0), int64(5), s.data[:5])
	f.Add(int64(0), int64(3), int64(8), s.data)
	f.Add(int64(-47), int64(0), int64(-1), s.data)
	f.Fuzz(func(t *testing.T, offset, skip, size int64, data []byte) {
		crc := newCRC()
		_, _ = io.Copy(crc, io.NewSectionReader(bytes.NewReader(data), max(offset, 0), max(size, 0)))
		chunks := []*chunk{
			{ID: "earlier", Size: offset},
			{ID: s.manifest.Trees["base"].Chunks, Files: s.files, Skip: skip, Size: size, CRC: crc.Sum32()},
		}
		var encoded bytes.Buffer
		if err := gob.NewEncoder(&encoded).Encode(index{Format: format, Chunks: chunks}); err != nil {
			t.Fatal(err)
		}
		s.wantRefusedOrWhole(t, encoded.Bytes(), data)
	})
}
