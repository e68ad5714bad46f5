// Package opens finds out which files were opened while a command ran.
//
// A caller starts a [Watch] on some folders, runs the command, and takes what it saw.
// It needs no privilege and does not touch the command, and so it cannot tell the
// command's opens from those of another process.
package opens

// Counts holds each file that was opened, by its path, with how many of the opens
// were for reading alone. Opens that overlap may count as one.
//
// Nil means that nothing is known, as outside Linux or past the system's limits.
type Counts map[string]int

// Has reports whether the file is known to have been opened.
func (c Counts) Has(path string) bool {
	_, opened := c[path]
	return opened
}
