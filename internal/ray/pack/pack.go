// Package pack turns source trees into packages for a store that can only say
// whether it has a name, and packages back into trees.
//
// A tree is cut into chunks: short runs of files that are neighbours by path.
// Where a chunk ends depends on the files there alone, so a change alters the
// chunks that it touches and no others. A chunk is named by its listing, which
// holds git's hash of each file, so contents are read only to be uploaded.
//
// [Upload] gathers the chunks that the store lacks into zip files. On the
// worker, [Open] checks the unpacked files and serves them as a [tree.Source].
package pack

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"hash"
	"hash/crc32"
	"hash/fnv"
	"strconv"

	"github.com/org/magpie-action/internal/tree"
)

// format is the version of a package's contents. It is part of every chunk's
// id, so packages of another version are never picked up.
const format = 1

const (
	// chunkSize trades what one changed file costs to upload against the
	// length of a manifest. It doubles until a tree has at most maxChunks.
	chunkSize = 32 << 10
	maxChunks = 8192
	// packSize bounds the driver's memory. A package ends with the chunk that
	// passes it and no chunk is much larger, so one stays under Ray's 100 MiB.
	packSize = 24 << 20
	// idLength is 48 bits in base64. Ids only find chunks: a tree's digest is
	// what proves that the right ones were found.
	idLength = 8
)

// The two files of a package.
const (
	indexFile = "index" // gob, because a path need not be valid UTF-8
	dataFile  = "data"
)

// A Manifest says which packages hold some trees, and how to put them together.
type Manifest struct {
	Packs []string
	Trees map[string]Layout
}

// A Layout describes one tree.
type Layout struct {
	Chunks string // their ids in order, end to end
	Digest string // of the whole listing
}

// An index lists the chunks in a package's data file, which holds them end to
// end.
type index struct {
	Format int
	Chunks []*chunk
}

// A chunk is a run of whole files, or a piece of one large file.
type chunk struct {
	ID    string
	Files []tree.File
	Skip  int64 // where in its file a piece starts
	Size  int64
	CRC   uint32
}

func newCRC() hash.Hash32 { return crc32.New(crc32.MakeTable(crc32.Castagnoli)) }

// weight is roughly the bytes that a file adds to a package.
func weight(f tree.File) int64 { return f.Size + int64(len(f.Path)+len(f.Blob)) }

func (c *chunk) weight() int64 {
	total := c.Size
	for _, f := range c.Files {
		total += weight(f) - f.Size
	}
	return total
}

// cut splits a tree's files into chunks.
func cut(files []tree.File, salt int) []*chunk {
	var total int64
	for _, f := range files {
		total += weight(f)
	}
	target := int64(chunkSize)
	for total/target > maxChunks && target < packSize/16 {
		target *= 2
	}

	var chunks []*chunk
	var start int
	var size, filled int64
	end := func(i int) {
		if i > start {
			chunks = append(chunks, newChunk(files[start:i], 0, size, salt))
		}
		start, size, filled = i, 0, 0
	}
	for i, f := range files {
		if f.Size >= target {
			end(i)
			for skip := int64(0); skip < f.Size; skip += packSize {
				chunks = append(chunks, newChunk(files[i:i+1], skip, min(packSize, f.Size-skip), salt))
			}
			start = i + 1
			continue
		}
		size += f.Size
		filled += weight(f)
		if filled >= 4*target || filled >= target/2 && isBoundary(f, target/2) {
			end(i + 1)
		}
	}
	end(len(files))
	return chunks
}

// isBoundary picks about one file in every gap bytes. It goes by the path, so
// that editing a file seldom changes the answer.
func isBoundary(f tree.File, gap int64) bool {
	h := fnv.New64a()
	h.Write([]byte(f.Path))
	const golden = 0x9e3779b97f4a7c15 // spreads the hashes of paths that are nearly the same
	return int64((h.Sum64()*golden)>>32)%gap < weight(f)
}

func newChunk(files []tree.File, skip, size int64, salt int) *chunk {
	id := digest(files, format, int64(salt), skip, size)[:idLength]
	return &chunk{ID: id, Files: files, Skip: skip, Size: size}
}

// digest hashes some numbers and a listing.
func digest(files []tree.File, numbers ...int64) string {
	h := sha256.New()
	var buf []byte
	for _, n := range numbers {
		buf = binary.AppendVarint(buf, n)
	}
	h.Write(buf)
	for _, f := range files {
		buf = append(append(buf[:0], f.Path...), 0)
		buf = append(append(buf, f.Blob...), 0)
		buf = append(strconv.AppendUint(buf, uint64(f.Mode), 8), 0)
		buf = append(strconv.AppendInt(buf, f.Size, 10), 0)
		h.Write(buf)
	}
	return base64.RawURLEncoding.EncodeToString(h.Sum(nil))
}

// splitIDs undoes the joining of ids.
func splitIDs(ids string) []string {
	list := make([]string, 0, len(ids)/idLength)
	for ; len(ids) >= idLength; ids = ids[idLength:] {
		list = append(list, ids[:idLength])
	}
	return list
}
