package workspace

import (
	"errors"
	"syscall"

	"golang.org/x/sys/unix"
)

// IsFull reports whether err comes of a full disk, or of a quota that is used up.
func IsFull(err error) bool { return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) }

// Full reports whether a disk that the side writes to has next to no room left.
func (d *Dir) Full() bool { return lacksRoom(d.Path, 0) || lacksRoom(d.Root(), 0) }

// lacksRoom reports whether the disk that holds path would be full after so many
// more bytes. A disk counts as full a little early, since a program that runs out
// of room often removes what it had written.
func lacksRoom(path string, bytes int64) bool {
	const (
		spareBytes = 64 << 20
		spareShare = 20 // a small disk keeps one part in so many instead
		spareFiles = 4
	)
	var disk unix.Statfs_t
	if unix.Statfs(path, &disk) != nil {
		return false
	}
	block := uint64(disk.Bsize)
	spare := min(spareBytes, disk.Blocks*block/spareShare)
	return disk.Bavail*block < spare+uint64(bytes) || disk.Files > 0 && disk.Ffree < spareFiles
}
