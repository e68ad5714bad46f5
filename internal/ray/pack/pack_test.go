package pack

import (
	"archive/zip"
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/org/magpie-action/internal/tree"
)

// A source makes up each file's content from its blob's name.
type source struct {
	trees map[string][]tree.File
	read  int64
}

func file(path, version string, size int64) tree.File {
	blob := sha256.Sum256(fmt.Append(nil, version, size))
	return tree.File{Path: path, Mode: tree.Regular, Blob: fmt.Sprintf("%x", blob[:20]), Size: size}
}

func content(f tree.File) io.Reader {
	return io.LimitReader(rand.NewChaCha8([32]byte([]byte(f.Blob))), f.Size)
}

func (s *source) Files(_ context.Context, id string) ([]tree.File, error) { return s.trees[id], nil }

func (s *source) Read(_ context.Context, files []tree.File, each func(tree.File, io.Reader) error) error {
	for _, f := range files {
		s.read += f.Size
		if err := each(f, content(f)); err != nil {
			return err
		}
	}
	return nil
}

// A store keeps packages in memory.
type store struct {
	packs map[string][]byte
	notes map[string]string
	asked map[string]bool
	sent  int
}

func newStore() *store {
	return &store{packs: map[string][]byte{}, notes: map[string]string{}, asked: map[string]bool{}}
}

func (s *store) HasPackage(_ context.Context, name string) (bool, error) {
	s.asked[name] = true
	return s.packs[name] != nil, nil
}

func (s *store) PutPackage(_ context.Context, name string, zip []byte) error {
	if !s.asked[name] || len(zip) >= 100<<20 {
		return errors.New("Ray would refuse this package, or never delete it")
	}
	s.packs[name] = slices.Clone(zip)
	s.sent += len(zip)
	return nil
}

func (s *store) Notes(_ context.Context, each func(name, note string)) error {
	for name, note := range s.notes {
		each(name, note)
	}
	return nil
}

// push uploads base and head, and returns the manifest and how many bytes went.
func (s *store) push(t *testing.T, src *source, salt int) (Manifest, int) {
	t.Helper()
	s.sent = 0
	shipment, err := Upload(t.Context(), s, src, []string{"base", "head"}, salt)
	if err != nil {
		t.Fatal(err)
	}
	maps.Copy(s.notes, shipment.Notes)
	return shipment.Manifest, s.sent
}

// unpack does what a node does.
func (s *store) unpack(t *testing.T, m Manifest) func(string) string {
	t.Helper()
	root := t.TempDir()
	for _, name := range m.Packs {
		archive, err := zip.NewReader(bytes.NewReader(s.packs[name]), int64(len(s.packs[name])))
		if err == nil {
			err = os.CopyFS(filepath.Join(root, name), archive)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	return func(name string) string { return filepath.Join(root, name) }
}

func wantTrees(t *testing.T, m Manifest, dir func(string) string, src *source) {
	t.Helper()
	trees, err := Open(m, dir)
	if err != nil {
		t.Fatal(err)
	}
	defer trees.Close()
	for id, want := range src.trees {
		files, err := trees.Files(t.Context(), id)
		if err != nil || !slices.Equal(want, files) {
			t.Fatalf("%s: %v\n%s", id, err, cmp.Diff(want, files, cmpopts.EquateEmpty()))
		}
		err = trees.Read(t.Context(), files, func(f tree.File, r io.Reader) error {
			got, err := io.ReadAll(r)
			if want, _ := io.ReadAll(content(f)); !bytes.Equal(got, want) {
				t.Errorf("%s of %s differs", f.Path, id)
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
}

func manyFiles(count int, size int64) []tree.File {
	files := make([]tree.File, count)
	for i := range files {
		path := fmt.Sprintf("src/%03d/%05d.c", i/100, i)
		files[i] = file(path, path, size)
	}
	return files
}

// edit changes, removes and adds files all over a tree.
func edit(files []tree.File, random *rand.Rand, count int) []tree.File {
	files = slices.Clone(files)
	for range count {
		i, version := random.IntN(len(files)), fmt.Sprint(random.Int())
		switch f := files[i]; random.IntN(4) {
		case 0:
			files = slices.Delete(files, i, i+1)
		case 1:
			files = slices.Insert(files, i+1, file(f.Path+version, version, f.Size))
		default:
			files[i] = file(f.Path, version, f.Size+random.Int64N(100))
		}
	}
	return files
}

func TestAwkwardTrees(t *testing.T) {
	big := file("big", "1", 2*packSize+5)
	twin, link, script := big, file("link", "2", 4), file("run\n\xff", "3", 10)
	twin.Path, link.Mode, script.Mode = "big twin", tree.Symlink, tree.Executable
	for name, trees := range map[string]map[string][]tree.File{
		"empty":     {"base": nil, "head": {file("empty", "", 0)}},
		"identical": {"base": {link, script}, "head": {link, script}},
		"large":     {"base": {file("a", "", 0), big, link}, "head": {big, twin, file("exact", "4", chunkSize), script}},
	} {
		t.Run(name, func(t *testing.T) {
			src, s := &source{trees: trees}, newStore()
			m, _ := s.push(t, src, 0)
			wantTrees(t, m, s.unpack(t, m), src)

			// Packages expire one by one, so any of a file's pieces may be missing.
			delete(s.packs, m.Packs[len(m.Packs)/2])
			m, _ = s.push(t, src, 0)
			wantTrees(t, m, s.unpack(t, m), src)
		})
	}
}

func TestChainOfPushes(t *testing.T) {
	random, s := rand.New(rand.NewPCG(1, 2)), newStore()
	base := manyFiles(2000, 1000)
	for push := range 2 * maxReused {
		base = edit(base, random, 3)
		src := &source{trees: map[string][]tree.File{"base": base, "head": edit(base, random, 2)}}
		m, _ := s.push(t, src, 0)
		if len(m.Packs) > maxReused+2 {
			t.Fatalf("push %d needs %d packages", push, len(m.Packs))
		}
		if push%16 == 15 {
			wantTrees(t, m, s.unpack(t, m), src)
			delete(s.packs, m.Packs[random.IntN(len(m.Packs))])
		}
	}
}

func TestSecondPushIsUnderOnePercent(t *testing.T) {
	const size, limit = 200_000_000, 2_000_000
	random, s := rand.New(rand.NewPCG(3, 4)), newStore()
	base := manyFiles(50_000, size/50_000)
	src := &source{trees: map[string][]tree.File{"base": base, "head": edit(base, random, 3)}}
	if _, sent := s.push(t, src, 0); sent < size || sent > size*1.03 {
		t.Errorf("the first push sent %d bytes", sent)
	}
	src.read = 0
	if _, sent := s.push(t, src, 0); sent != 0 || src.read != 0 {
		t.Errorf("the same trees again read %d bytes and sent %d", src.read, sent)
	}
	for _, moved := range []int{0, 25} {
		base = edit(base, random, moved)
		src.trees = map[string][]tree.File{"base": base, "head": edit(base, random, 5)}
		_, sent := s.push(t, src, 0)
		t.Logf("with %d files changed in base and 5 in head, sent %d bytes", moved, sent)
		if sent > limit {
			t.Errorf("that is over %d", limit)
		}
	}
}

func TestDamageIsFound(t *testing.T) {
	files := manyFiles(50, 2000)
	src, s := &source{trees: map[string][]tree.File{"base": files, "head": files}}, newStore()
	m, _ := s.push(t, src, 0)
	for name, test := range map[string]struct {
		file   string
		damage func([]byte) []byte
	}{
		"flipped bit":  {dataFile, func(b []byte) []byte { b[len(b)/2] ^= 1; return b }},
		"short data":   {dataFile, func(b []byte) []byte { return b[:len(b)-1] }},
		"empty index":  {indexFile, func([]byte) []byte { return nil }},
		"renamed file": {indexFile, func(b []byte) []byte { return bytes.Replace(b, []byte("00007.c"), []byte("00007.h"), 1) }},
		"missing chunk": {indexFile, func(b []byte) []byte {
			return bytes.Replace(b, []byte(m.Trees["base"].Chunks[:idLength]), []byte("12345678"), 1)
		}},
	} {
		dir := s.unpack(t, m)
		path := filepath.Join(dir(m.Packs[0]), test.file)
		data, err := os.ReadFile(path)
		if err := errors.Join(err, os.WriteFile(path, test.damage(data), 0o644)); err != nil {
			t.Fatal(err)
		}
		if _, err := Open(m, dir); err == nil {
			t.Errorf("%s went unnoticed", name)
		}
	}
	if salted, _ := s.push(t, src, 1); slices.Contains(salted.Packs, m.Packs[0]) {
		t.Error("a new salt kept the old name")
	}
}

func TestFalseNoteIsIgnored(t *testing.T) {
	files := manyFiles(500, 2000)
	src, s := &source{trees: map[string][]tree.File{"base": files, "head": files}}, newStore()
	s.packs["other"], s.notes["other"] = []byte("zip"), joinIDs(cut(files, 0))
	if m, _ := s.push(t, src, 0); strings.Contains(fmt.Sprint(m.Packs), "other") {
		t.Errorf("took %v", m.Packs)
	}
}

// Nodes cache packages by name, so the same name must keep meaning the same
// thing. If this fails, raise format and make a new fixture.
func TestFormat1(t *testing.T) {
	files := []tree.File{file("a", "1", 3), file("b/c", "2", 5)}
	src := &source{trees: map[string][]tree.File{"base": files, "head": files}}
	m, _ := newStore().push(t, src, 0)
	wantTrees(t, m, func(name string) string { return filepath.Join("testdata", name) }, src)
}
