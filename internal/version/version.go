// Package version says which release of Magpie this is.
package version

import "runtime/debug"

// Version is set by the linker in release builds.
var Version string

// String returns the release, or what the go command recorded for a build
// from source.
func String() string {
	if Version != "" {
		return Version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
