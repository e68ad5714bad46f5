package pack

import (
	"bufio"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/org/magpie-action/internal/tree"
)

// Trees serves the trees of a manifest from unpacked packages.
type Trees struct {
	lists map[string][]tree.File
	// parts says where each content is, by blob. Most have one part.
	parts map[string][]extent
	data  []*os.File
}

var _ tree.Source = (*Trees)(nil)

type extent struct {
	data         *os.File
	offset, size int64
}

func (e extent) reader() io.Reader { return io.NewSectionReader(e.data, e.offset, e.size) }

// A stored chunk is one that was found in a package.
type stored struct {
	*chunk
	extent
	pack    string
	checked bool
}

// Open checks that the packages hold the manifest's trees, whole and
// unaltered. dir gives the folder into which a package was unpacked.
func Open(m Manifest, dir func(pack string) string) (_ *Trees, err error) {
	t := &Trees{lists: map[string][]tree.File{}, parts: map[string][]extent{}}
	defer func() {
		if err != nil {
			t.Close()
		}
	}()
	chunks := map[string]*stored{}
	for _, name := range m.Packs {
		if err := t.load(name, dir(name), chunks); err != nil {
			return nil, fmt.Errorf("package %s: %w", name, err)
		}
	}
	for id, layout := range m.Trees {
		if t.lists[id], err = t.assemble(layout, chunks); err != nil {
			return nil, err
		}
	}
	return t, nil
}

// load opens one package, and adds the chunks that its index lists to chunks.
func (t *Trees) load(name, dir string, chunks map[string]*stored) error {
	if dir == "" {
		return errors.New("it was not unpacked")
	}
	file, err := os.Open(filepath.Join(dir, indexFile))
	if err != nil {
		return err
	}
	defer file.Close()
	var idx index
	if err := gob.NewDecoder(bufio.NewReader(file)).Decode(&idx); err != nil {
		return fmt.Errorf("reading its index: %w", err)
	}
	if idx.Format != format {
		return fmt.Errorf("its format is %d, not %d", idx.Format, format)
	}
	data, err := os.Open(filepath.Join(dir, dataFile))
	if err != nil {
		return err
	}
	t.data = append(t.data, data)
	info, err := data.Stat()
	if err != nil {
		return err
	}
	var offset int64
	for _, c := range idx.Chunks {
		if c.Size < 0 || c.Size > info.Size()-offset || slices.ContainsFunc(c.Files, func(f tree.File) bool { return f.Size < 0 }) {
			return fmt.Errorf("chunk %s does not fit in its data", c.ID)
		}
		chunks[c.ID] = &stored{chunk: c, extent: extent{data, offset, c.Size}, pack: name}
		offset += c.Size
	}
	return nil
}

// assemble checks a tree's chunks, notes where each file's content is, and
// returns the tree's files.
func (t *Trees) assemble(layout Layout, chunks map[string]*stored) ([]tree.File, error) {
	var files []tree.File
	scratch := make([]byte, 64<<10)
	for _, id := range splitIDs(layout.Chunks) {
		c := chunks[id]
		if c == nil {
			return nil, fmt.Errorf("no package holds chunk %s", id)
		}
		if !c.checked {
			crc := newCRC()
			if n, err := io.CopyBuffer(crc, c.reader(), scratch); err != nil || n != c.Size || crc.Sum32() != c.CRC {
				return nil, fmt.Errorf("package %s: chunk %s fails its checksum", c.pack, id)
			}
			c.checked = true
		}
		offset := c.offset
		for _, f := range c.Files {
			part := extent{c.data, offset, min(f.Size, c.Size)}
			offset += part.size
			if c.Skip == 0 {
				files = append(files, f)
				t.parts[f.Blob] = nil
			}
			t.parts[f.Blob] = append(t.parts[f.Blob], part)
		}
		if offset != c.offset+c.Size {
			return nil, fmt.Errorf("package %s: chunk %s is not the size of its files", c.pack, id)
		}
	}
	if digest(files) != layout.Digest || slices.ContainsFunc(files, t.incomplete) {
		return nil, errors.New("the packages do not add up to the tree that was sent")
	}
	return files, nil
}

// incomplete reports whether the parts of a file do not add up to its size.
func (t *Trees) incomplete(f tree.File) bool {
	var size int64
	for _, part := range t.parts[f.Blob] {
		size += part.size
	}
	return size != f.Size
}

// Files implements [tree.Source].
func (t *Trees) Files(_ context.Context, id string) ([]tree.File, error) {
	files, ok := t.lists[id]
	if !ok {
		return nil, fmt.Errorf("tree %s was not sent", id)
	}
	return slices.Clone(files), nil
}

// Read implements [tree.Source].
func (t *Trees) Read(ctx context.Context, files []tree.File, each func(tree.File, io.Reader) error) error {
	for _, f := range files {
		if err := ctx.Err(); err != nil {
			return err
		}
		var readers []io.Reader
		for _, part := range t.parts[f.Blob] {
			readers = append(readers, part.reader())
		}
		if readers == nil {
			return fmt.Errorf("%s was not sent", f.Path)
		}
		content := readers[0]
		if len(readers) > 1 {
			content = io.MultiReader(readers...)
		}
		if err := each(f, content); err != nil {
			return err
		}
	}
	return nil
}

// Close closes the packages' files.
func (t *Trees) Close() {
	for _, file := range t.data {
		file.Close()
	}
}
