//go:build !linux

package opens

// A Watch sees nothing on this system.
type Watch struct{}

// Start returns a watch that sees nothing.
func Start(_, _ []string) *Watch { return &Watch{} }

// Take returns nil.
func (*Watch) Take() Counts { return nil }

// Stop does nothing.
func (*Watch) Stop() {}
