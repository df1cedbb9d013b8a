// Package version says which Weir this is. It imports no other package of Weir's.
package version

import "runtime/debug"

const module = "github.com/weirmq/weir"

// String returns the version of Weir's module in the running program, such as
// "v1.2.0", or "devel" if the build did not record one.
func String() string {
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return "devel"
	}
	for _, m := range append([]*debug.Module{&info.Main}, info.Deps...) {
		if m.Path == module && m.Replace == nil && m.Version != "" && m.Version != "(devel)" {
			return m.Version
		}
	}
	return "devel"
}
