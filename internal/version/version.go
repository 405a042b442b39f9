// Package version says which build of devboxes is running.
package version

import "runtime/debug"

// String is the module's version as the Go toolchain stamped it, or "(devel)".
func String() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
