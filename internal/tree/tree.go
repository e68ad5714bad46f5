// Package tree describes source trees apart from where they are kept.
//
// The driver reads trees from git, an executor carries them, and the worker
// writes them to disk. All three meet at [Source]. Contents are named by their
// hash, so a file that both sides share travels once.
package tree

import (
	"context"
	"io"
)

// A Mode is the kind of a file, in git's octal notation.
type Mode uint32

// The kinds of file that a tree holds. Folders are implied by paths.
const (
	Regular    Mode = 0o100644
	Executable Mode = 0o100755
	Symlink    Mode = 0o120000 // its content is the link's target
)

// A File is one entry of a tree.
type File struct {
	Path string // from the root, with forward slashes
	Mode Mode
	Blob string // a hex hash that names the content
	Size int64
}

// Empty is a source whose every tree has no files.
type Empty struct{}

// Files implements [Source].
func (Empty) Files(context.Context, string) ([]File, error) { return nil, nil }

// Read implements [Source].
func (Empty) Read(context.Context, []File, func(File, io.Reader) error) error { return nil }

// A Source gives the files of some trees and their contents.
type Source interface {
	// Files lists the tree with the given id, sorted by path.
	Files(ctx context.Context, id string) ([]File, error)
	// Read calls each with the content of every one of files, in order. The
	// files come from Files. A reader is valid until each returns.
	Read(ctx context.Context, files []File, each func(File, io.Reader) error) error
}
