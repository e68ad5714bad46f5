//go:build !linux

package opens

// A Watch sees nothing on this system.
type Watch struct{}

// Folders returns a watch that sees nothing.
func Folders(...string) *Watch { return &Watch{} }

// Trees returns a watch that sees nothing.
func Trees(...string) *Watch { return &Watch{} }

// Stop returns nil.
func (*Watch) Stop() Counts { return nil }
