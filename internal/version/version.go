// Package version says which release of Magpie this is.
package version

import "runtime/debug"

// Version is set by the linker in release builds.
var Version string

// Devel is what [String] returns for a build from source outside a git checkout.
const Devel = "(devel)"

// String returns the release, or what the go command recorded for a build
// from source.
func String() string {
	if Version != "" {
		return Version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return Devel
}

// Commit returns the commit that this program was built from, or "" if the go
// command recorded none.
func Commit() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, setting := range info.Settings {
			if setting.Key == "vcs.revision" {
				return setting.Value
			}
		}
	}
	return ""
}
